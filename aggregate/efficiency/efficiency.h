/* Parallel efficiency, and the factors that it is the product of. */
#pragma once

#include "aggregate/efficiency/threads.h"

/* Where the critical path is known from. */
typedef enum { JSI_FROM_SUMMARIES, JSI_FROM_TRACE, JSI_ON_THE_FLY } jsi_path_basis;

typedef struct {
    const jsi_job *job;
    jsi_path_basis basis;
    jsi_pop_times times;
    uint32_t busiest_rank;
    double waiting_for_cpu_ns; /* as in the account */
    jsi_factors all, mpi, openmp;
    const jsi_thread_efficiency *threads; /* null where ranks count as single threads */
} jsi_efficiency;

/* Null, with an error, where a temporary file failed. */
const jsi_efficiency *jsi_find_efficiency(const jsi_job *job, jsi_error *error);
