/* What a rank's past says of the place where it stands. */
#pragma once

#include "aggregate/hang/states.h"

typedef struct {
    uint64_t key;           /* the rank */
    double longest_step_ns; /* from its present site to the next call; 0 where it never left that site */
    double arrivals;        /* how often it came to its present site from the last call that it finished */
    bool follows_other;     /* whether it has come there from `other_site` */
} jsi_past_steps;

/* A keyed table, which the caller frees. */
jsi_table jsi_read_past_steps(const jsi_job *job, const jsi_states *states, const jsi_rank_set *ranks,
                              uint64_t other_site);
