/* The map of ranks by time: speeds, findings, traced windows and stacks on one grid, in a size that the number of ranks
 * does not change. */
#pragma once

#include "aggregate/result.h"

/* The keys of jsi_variance, and `end_s`, `windows`, `flames` and `finding_bands`: for each of the first
 * JSI_MAX_OUTLINES `anomalies`, the bands that hold its ranks. Null where no rank has a summary. */
json_t *jsi_rank_map(jsi_job *job, const json_t *anomalies);
