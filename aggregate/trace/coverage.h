/* How much of each rank's calls the trace holds, which decides what can be measured and what must be estimated. */
#pragma once

#include "aggregate/run/engine.h"

typedef struct {
    uint64_t key;              /* the rank */
    uint64_t wall_ns;          /* that its summaries cover */
    uint64_t all_ns;           /* in which all its calls were traced, with their messages */
    double useful_ns;          /* outside MPI */
    double waiting_for_cpu_ns; /* as in the account */
    uint32_t has_calls;        /* traced ones, of any kind */
    uint32_t unbroken;         /* traced from its start with no gap and no loss */
} jsi_rank_coverage;

typedef struct {
    jsi_table ranks; /* of jsi_rank_coverage */
    bool whole;      /* every call of every rank was traced */
    bool unbroken;   /* and from the job's start, with no pause */
    bool every_rank; /* every rank was traced in full at some time */
} jsi_coverage;

/* Looks at all ranks if `all_ranks`, and otherwise at those in scope. */
const jsi_coverage *jsi_coverage_of(const jsi_job *job, bool all_ranks);

/* Lets it be found in the same reading as the next pass. */
void jsi_request_coverage(const jsi_job *job);
