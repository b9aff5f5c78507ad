/* Whom a hung job waits for, from the graph of who waits for whom. */
#pragma once

#include "aggregate/hang/states.h"

typedef enum { JSI_MISSING_FROM_COLLECTIVE, JSI_END_OF_CHAIN, JSI_IN_CYCLE, JSI_MISMATCHED_COLLECTIVES } jsi_suspicion;

typedef struct {
    jsi_rank_set suspects; /* these may be ranks without data */
    jsi_suspicion suspicion;
    jsi_rank_set origins; /* the suspects that are not merely waiting for another */
    bool is_ahead;        /* of mismatched ones: they skipped the collective that the others are in */
} jsi_suspects;

jsi_suspects jsi_find_suspects(const jsi_job *job, const jsi_states *states);
