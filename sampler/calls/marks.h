/* Marks, by which the reader aligns the clocks of hosts, on their way from the program to the helper. */
#pragma once

#include "base/bytes.h"

/* Notes that the rank is leaving a collective that all ranks leave together. From one thread at a time. */
JSI_EXPORT void jsi_set_mark(uint64_t number);

/* For the helper: appends the new ones as records. */
void jsi_collect_marks(jsi_buffer *out);
