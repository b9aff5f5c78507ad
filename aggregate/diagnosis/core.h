/* Learns from the probe how a rank's computing follows the speed of its core. */
#pragma once

#include "aggregate/diagnosis/history.h"

typedef struct {
    double probe_ns; /* at its calm times; 0 where there was no probe */
    double power;    /* computing takes as long as the probe does, to this power */
} jsi_core;

jsi_core jsi_core_find(const jsi_history *history);

/* By what share the core most likely lengthened the computing in an interval. */
double jsi_core_slowdown(const jsi_core *core, const jsi_interval *interval);

/* The most that it may have slowed, as a multiple of the probe's slowdown. Neighbours differ in what they take. */
static inline double jsi_core_reach(const jsi_core *core) { return core->power + JSI_MAX_POWER - 1; }
