/* Whether measuring is on. regions.c switches it, and any thread may read it without a lock. */
#pragma once

#include "base/basics.h"

typedef struct {
    /* What to take from the steady clock to get the measured time; or, while stopped, the complement of that time. */
    int64_t offset_ns;
    uint64_t started_at_ticks, stopped_at_ticks; /* the last time; 0 for never */
} jsi_measuring_state;

extern jsi_measuring_state jsi_measuring;

JSI_EXPORT bool jsi_is_measuring(void);
static inline uint64_t jsi_started_at_ticks(void) { return JSI_LOAD(jsi_measuring.started_at_ticks); }
static inline uint64_t jsi_stopped_at_ticks(void) { return JSI_LOAD(jsi_measuring.stopped_at_ticks); }
