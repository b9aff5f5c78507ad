/* Finds the runs in a series of scores whose sum stays high. */
#pragma once

#include <stddef.h>

/* The end is not included. */
typedef struct {
    size_t first, end;
} jsi_burst;

/* The next run from `at` on that begins with a score above 0 and has the highest sum. It is over once its sum is used
 * up, or has not risen for a while. Where there is none, it begins at `end`. */
jsi_burst jsi_next_burst(const double *scores, size_t at, size_t end);
