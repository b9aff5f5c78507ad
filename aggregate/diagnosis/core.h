/* Learns from the probe how a rank's computing follows the speed of its core. */
#pragma once

#include "aggregate/diagnosis/history.h"

/* A core whose probe is this much slower than others' even at its calm times has no fast times, so its own data cannot
 * show how much the program feels it. */
#define JSI_NEVER_FAST 1.1

/* Code that lives on a shared cache feels a neighbour more than the probe does, up to this power. */
#define JSI_MAX_POWER 1.6

typedef struct {
    double probe_ns;        /* at its calm times; 0 where there was no probe */
    double power;           /* computing takes as long as the probe does, to this power */
    double reach;           /* the most that it may slow, as a multiple of the probe's slowdown */
    double middle_slowdown; /* of the computing, at the median probe */
} jsi_core;

jsi_core jsi_core_find(const jsi_history *history);

/* By what share the core most likely lengthened the computing in a stretch. */
double jsi_core_slowdown(const jsi_core *core, const jsi_stretch *stretch);
