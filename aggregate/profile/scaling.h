/* How runs of different sizes compare with the smallest, and what stops scaling. */
#pragma once

#include "aggregate/efficiency/efficiency.h"
#include "aggregate/profile/costs.h"

typedef enum {
    JSI_SCALING_GUESSED,
    JSI_SCALING_STRONG, /* the same problem on more ranks */
    JSI_SCALING_WEAK,   /* the same work on each rank */
} jsi_scaling_kind;

typedef struct {
    const char *run;
    uint32_t rank_count;
    double wall_ns, speedup, efficiency, computation;
    double global; /* computation times parallel efficiency */
    const jsi_efficiency *factors;
    double waiting_for_cpu_ns; /* as in the account */
} jsi_scaled_run;

/* In the time of a mean rank. */
typedef struct {
    jsi_cost item;
    double lost_ns, share, ideal_ns, time_ns;
    JSI_ARRAY(double) times_ns; /* in each run */
    jsi_significance significance;
} jsi_scaling_loss;

typedef struct {
    bool weak, kind_guessed;
    JSI_ARRAY(jsi_scaled_run) runs;
    JSI_ARRAY(jsi_scaling_loss) losses;
} jsi_scaling;

/* Sorts `jobs` by size. The result needs all of them, and is null where all have one size or a temporary file failed.
 */
const jsi_scaling *jsi_find_scaling(jsi_job **jobs, size_t count, jsi_scaling_kind kind, jsi_error *error);
