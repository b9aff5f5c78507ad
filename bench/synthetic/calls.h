/* The calls that a synthetic rank makes in a window, as events. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"
#include "synthetic/machine.h"

/* The ids of every rank's sites. */
enum { JSI_AT_INIT = 1, JSI_AT_RECEIVE, JSI_AT_SEND, JSI_AT_WAIT, JSI_AT_REDUCE, JSI_AT_FINALIZE };

/* A bit for each side whose neighbour is selected in an interval. */
unsigned jsi_selected_sides(const jsi_schedule *timeline, uint32_t rank, uint64_t interval);

/* Appends the calls that end in the window, and returns their number. For a partner's window, these are only the
 * messages of the `sides`. */
uint64_t jsi_write_calls(jsi_buffer *out, const jsi_schedule *timeline, uint32_t rank, const jsi_window_record *window,
                         unsigned sides);
