/* Chooses the epochs in which a runtime records work, where recording all would cost more than --budget. No clock, no
 * lock.
 *
 * One epoch in 2, 4, ... 64 is taken. Which one is a matter of chance, so that no rhythm of the program is met, but is
 * the same on all ranks, so that ranks in step are not slowed in turns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one takes every epoch. */
typedef struct {
    unsigned halvings;
    uint64_t thinned_epochs;        /* in a row */
    double debt_ns;                 /* spent beyond the budget */
    double cost_ns, taken_epochs;   /* lately */
    bool took_latest, took_earlier; /* the two epochs before */
} jsi_device_windows;

/* Whether to record the epoch with this number. `cost_ns` is that of the work that was reported since the last call,
 * and so ran an epoch earlier. A `budget` of 0 is no limit. */
bool jsi_takes_epoch(jsi_device_windows *windows, uint64_t number, double cost_ns, double budget);
