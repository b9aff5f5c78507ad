/* The cells of the map of ranks by time: bands of ranks, and steps of time. */
#pragma once

#include "aggregate/parallel/allocate.h"

typedef struct {
    JSI_ARRAY(uint32_t) first_ranks; /* of each band, in order; never empty */
    double begin_ns, step_ns;
    size_t steps;
} jsi_grid;

static inline size_t jsi_band_of(const jsi_grid *grid, uint32_t rank) {
    size_t low = 0, high = grid->first_ranks.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(grid->first_ranks.items[middle] <= rank ? &low : &high) = middle;
    }
    return low;
}

static inline size_t jsi_step_of(const jsi_grid *grid, double time_ns) {
    return (size_t)jsi_clamp((time_ns - grid->begin_ns) / grid->step_ns, 0, (double)grid->steps - 1);
}
