/* The collectives of NCCL that some members of a communicator have entered, and others have not. */
#pragma once

#include "aggregate/hang/suspects.h"

typedef struct {
    uint32_t communicator, size;
    uint64_t number;  /* the first that is not entered by all */
    const char *call; /* null where those who entered it are too far on to remember */
    jsi_rank_set ranks, entered_ranks;
} jsi_unentered;

typedef JSI_ARRAY(jsi_unentered) jsi_unentered_list;

/* At the end of the times in scope. */
jsi_unentered_list jsi_find_unentered(const jsi_job *job, const jsi_states *states);

jsi_suspects jsi_suspects_of_unentered(const jsi_job *job, const jsi_states *states, const jsi_unentered_list *list);
