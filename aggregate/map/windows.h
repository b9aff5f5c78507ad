/* When each band of ranks was traced. */
#pragma once

#include "aggregate/map/grid.h"
#include "aggregate/result.h"

/* `{slot_s, bands: [{band, promoted, slots}]}`. `slots` are pairs of first and end, counted from the grid's start, in
 * which some rank of the band was traced. */
json_t *jsi_traced_windows(jsi_job *job, const jsi_grid *grid);
