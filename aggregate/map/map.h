/* The map of ranks by time: speeds, findings, traced windows and stacks on one grid, in a size that the number of ranks
 * does not change. */
#pragma once

#include "aggregate/diagnosis/anomalies.h"
#include "aggregate/diagnosis/variance.h"
#include "aggregate/map/flames.h"
#include "aggregate/map/windows.h"

typedef struct {
    const jsi_variance *speeds;
    double end_ns;
    JSI_ARRAY(jsi_rank_set) finding_bands; /* for each of the first anomalies, the bands that hold its ranks */
    jsi_traced_windows windows;
    jsi_flames flames;
} jsi_rank_map;

/* Null where no rank has a summary. */
const jsi_rank_map *jsi_find_rank_map(const jsi_job *job, const jsi_findings *anomalies);
