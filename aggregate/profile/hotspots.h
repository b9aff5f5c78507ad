/* The whole job's time by function and source line. */
#pragma once

#include "aggregate/profile/estimate.h"

/* Where in the program a function's own time arose: its own line, or for a library, the line that called it. */
typedef struct {
    const jsi_frame *frame;
    double self_ns;
} jsi_hot_line;

typedef struct {
    uint64_t key;
    const jsi_frame *frame; /* null for an MPI call, whose time is exact */
    const char *name, *inlined_into;
    double self_ns, self_low_ns, self_high_ns, total_ns, share;
    int64_t samples;
    JSI_ARRAY(jsi_hot_line) lines;
    size_t last_stack; /* that added to its total, so that recursion counts once */
} jsi_hot_function;

typedef struct {
    jsi_rank_set ranks, sampled_ranks;
    bool observed;
    double compute_ns;
} jsi_hot_group;

typedef struct {
    double time_ns, mpi_ns, observed_ns, unobserved_ns;
    uint64_t samples;
    bool only_while_slow; /* the samples are those of promotions */
    jsi_nameless_code nameless;
    JSI_ARRAY(jsi_hot_function) functions;
    JSI_ARRAY(jsi_hot_group) groups;
} jsi_hotspots;

const jsi_hotspots *jsi_find_hotspots(const jsi_job *job);
