/* The sampled stacks of each part of the map, of each finding, and of the rest of the run. */
#pragma once

#include "aggregate/map/grid.h"
#include "aggregate/result.h"

typedef struct {
    jsi_rank_set ranks;
    jsi_rank_set delayed; /* ranks whose stacks are not the usual ones meanwhile, since they wait */
    double begin_ns, end_ns;
} jsi_outline;

enum { JSI_MAX_OUTLINES = 20 };

/* `{functions, frames, bands_per_row, usual, findings, cells}`. The first two are a jsi_call_tree's. The last three
 * hold graphs, each `{samples, stacks}`, where `stacks` are pairs of a frame and the microseconds that its samples
 * stand for on their own ranks. A cell also has its `row` of bands and its `step`. `usual` has the planned samples
 * outside all findings. */
json_t *jsi_flames(jsi_job *job, const jsi_grid *grid, const jsi_outline *findings, size_t finding_count);
