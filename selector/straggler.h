/* Tells a rank that it has been slow from the start, which its own past cannot: in a job that keeps meeting in
 * collectives, it is the one that never waits. No I/O, no clock. A zeroed one is ready. */
#pragma once

#include "format/records.h"

typedef struct {
    bool has_slow_calls; /* the caller says so: they take long and vary, even where no rank is late */
    uint32_t evidence;   /* in epochs */
    uint64_t promotable_at_ns;
} jsi_straggler;

/* Enough samples to show a function that takes a tenth of the time, and little of the budget. */
#define JSI_STRAGGLER_PROMOTION_NS (250 * JSI_MS)

/* Whether the rank should trace itself now. `kind_of` is asked about the epoch's sites. */
bool jsi_straggler_epoch(jsi_straggler *straggler, const jsi_epoch *epoch, jsi_call_kind (*kind_of)(uint32_t site));
