/* The first stage: a rank's baseline, which is the level of its calm times. Those may be a small part of the run. */
#pragma once

#include "aggregate/diagnosis/core.h"
#include "aggregate/diagnosis/peers.h"

/* One edge, per pass. */
typedef struct {
    bool known, call_known; /* it was passed often enough to have a baseline */
    bool borrowed;          /* from its peers */
    bool main;              /* it is part of the program's main loop */
    double compute_ns, variance;
    double call_ns, least_call_ns;
    double bytes_per_call; /* of all the rank's calls at the time */
} jsi_edge_baseline;

/* The computing of the passes that ended in one interval. */
typedef struct {
    double baseline_ns, observed_ns, variance; /* on edges that have a baseline */
    double novel_ns;                           /* on the others */
    double slowdown;                           /* of the computing, by the core */
    bool late;                                 /* this rank, or another */
} jsi_interval_baseline;

/* A zeroed one is ready, and can be used for one rank after another. The arrays run parallel to the history's. */
typedef struct {
    JSI_ARRAY(jsi_edge_baseline) edges;
    JSI_ARRAY(jsi_interval_baseline) intervals;
    double main_begin_ns, main_end_ns; /* before and after these the program starts up and winds down */
    jsi_core core;
    double delay_share, recorder_share;                                   /* of the wall time */
    double asleep_share, paging_share, helper_share, instructions_per_ns; /* of the computing */
} jsi_baseline;

/* With `peers`, times when another rank was late do not count for calls, and a phase's edges may take their time. */
void jsi_find_baseline(const jsi_history *history, const jsi_peers *peers, jsi_baseline *baseline);
void jsi_baseline_free(jsi_baseline *baseline);

/* The rank's part in the peers' sums for one of its edges. */
jsi_shared_edge jsi_share_edge(const jsi_history *history, const jsi_baseline *baseline, size_t position);

/* Longer sleeps may then be more of its work. */
static inline bool jsi_sleeps_by_design(const jsi_baseline *baseline) {
    return baseline->asleep_share > JSI_CLEAR_SHARE;
}
static inline bool jsi_always_waits_for_cpu(const jsi_baseline *baseline) {
    return baseline->delay_share > JSI_NOISE_SHARE;
}
