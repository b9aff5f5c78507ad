/* What got slower or faster from one run to another. */
#pragma once

#include "aggregate/profile/costs.h"

typedef struct {
    const char *run;
    uint32_t rank_count;
    double wall_ns, compute_ns, mpi_ns;
    double waiting_for_cpu_ns; /* as in the account */
} jsi_compared_run;

typedef struct {
    jsi_cost item;
    double before_ns, after_ns, change_ns;
    jsi_significance significance;
} jsi_change;

typedef struct {
    jsi_compared_run before, after;
    JSI_ARRAY(jsi_change) changes;
} jsi_diff;

/* The result needs both jobs. */
const jsi_diff *jsi_find_diff(const jsi_job *before, const jsi_job *after);
