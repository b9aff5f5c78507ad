/* What it takes to blame a host, or to call a job slower than before. */
#pragma once

#include <stdbool.h>

/* A job that lost less of its time to a host was not slowed by it. */
#define JSI_MIN_HOST_SHARE 0.02
/* Cores of one kind differ by less than this, whatever else runs on them. */
static inline bool jsi_is_slow_core(double speed) { return speed > 0 && speed < 0.87; }
/* The chance that any sound host of a store is named by bad luck. */
#define JSI_MAX_CHANCE 0.05

/* With fewer calls, they say too little of what a run did. */
#define JSI_MIN_CALLS_PER_RANK 10
/* A run is held against its latest so many, and needs the first. */
#define JSI_MIN_EARLIER_RUNS 3
#define JSI_MAX_EARLIER_RUNS 12
/* It is slower from this share on, if that is also so many times their own deviation. */
#define JSI_MIN_SLOWER_SHARE 0.1
#define JSI_SLOWER_DEVIATIONS 4
