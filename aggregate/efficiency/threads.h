/* The POP model's factors for OpenMP threads: those of the whole job, and their split between MPI and OpenMP. */
#pragma once

#include "aggregate/efficiency/factors.h"
#include "aggregate/run/result.h"

typedef struct {
    jsi_pop_times times;
    /* The useful time of the mean rank's busiest thread, of the longest path within one rank, and the time outside the
     * OpenMP runtime on the critical path. The last two are NAN where paths were not followed. */
    double rank_longest_ns, own_path_ns, outside_openmp_ns;
    double threads;
    uint32_t busiest_rank;
    double busiest_rank_mpi_ns;
    jsi_factors mpi, openmp;
} jsi_thread_efficiency;

/* Null where the run recorded no parallel region. */
const jsi_thread_efficiency *jsi_find_thread_efficiency(const jsi_job *job);
