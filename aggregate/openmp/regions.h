/* The OpenMP constructs by source line: their counts, times, waiting and counters, for each thread. */
#pragma once

#include "aggregate/openmp/constructs.h"

typedef struct {
    const char *kind, *function;
    const jsi_frame *frame;
} jsi_construct_name;

typedef struct {
    jsi_construct_name name;
    uint64_t count;
    double time_ns, work_ns, wait_ns;
    jsi_counters counters;
    uint32_t thread; /* for the row of one thread; the rest is for that of all */
    uint32_t threads, ranks;
    double imbalance_ns;
    int64_t slowest_rank, slowest_thread;
} jsi_region_row;

typedef enum {
    JSI_OMP_CONTENDED,
    JSI_OMP_WAITS_FOR_ONE,
    JSI_OMP_UNEVEN,
    JSI_OMP_TOO_SHORT,
    JSI_OMP_MOSTLY_SERIAL, /* of no construct */
    JSI_OMP_NO_PROBLEM
} jsi_omp_problem;

typedef struct {
    jsi_omp_problem problem;
    jsi_construct_name name;
} jsi_omp_advice;

typedef struct {
    int64_t threads;
    double region_share, wait_share;
    JSI_ARRAY(jsi_region_row) regions, per_thread;
    JSI_ARRAY(jsi_team_row) per_rank;
    JSI_ARRAY(jsi_omp_advice) advice;
} jsi_regions;

const jsi_regions *jsi_find_regions(const jsi_job *job, jsi_extent extent);
