/* Whether the job's own ranks and threads need the same CPUs. Only hosts on which a rank waited for one are looked at.
 */
#pragma once

#include "aggregate/account/account.h"

typedef struct {
    const jsi_rank_totals *totals;
    uint32_t cpu_count;
    double threads; /* of the job, that compete for those CPUs */
} jsi_shared_place;

/* A rank whose CPUs are not known is in neither set. */
typedef struct {
    jsi_rank_set sharing, with_own_cpus;
    JSI_ARRAY(jsi_shared_place) places; /* of the first */
} jsi_placement;

jsi_placement jsi_find_placement(const jsi_job *job);

/* Where the run does not say, a second one is assumed if it took CPU time. */
uint32_t jsi_working_threads(const jsi_rank_totals *totals);
