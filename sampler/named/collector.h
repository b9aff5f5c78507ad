/* The helper's side of the named regions: turns their running totals into records, and gives samples their region. */
#pragma once

#include "sampler/extension.h"

extern const jsi_extension jsi_named_regions_extension;
