/* PAPI's derived presets, such as the FLOP counts, are formulas over native events. */
#pragma once

#include "base/basics.h"

enum { JSI_MAX_OPERANDS = 12 };

/* Turns a preset's kind of derivation, and its postfix formula such as `N0|N1|2|*|+|`, into a weight for each of its
 * `count` events. False unless the preset is such a weighted sum; a rate or a ratio is not. */
bool jsi_weigh_events(const char *derivation, const char *postfix, size_t count, double weights[JSI_MAX_OPERANDS]);
