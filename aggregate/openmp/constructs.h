/* Adds up the OpenMP constructs of a job, by source line and thread. */
#pragma once

#include "aggregate/run/engine.h"
#include "aggregate/symbols/symbols.h"

/* A construct as the user sees it: all sites of one kind on one line, or at one address where there are no lines. */
typedef struct {
    uint64_t key;
    uint64_t site; /* the key of one of them */
    jsi_omp_kind kind;
} jsi_construct;

/* For a map. `known` is a table of the rank's own, from jsi_construct_cache. */
jsi_table jsi_construct_cache(void);
jsi_construct jsi_construct_at(jsi_stream *stream, jsi_table *known, uint32_t site, jsi_omp_kind kind);

/* The function that holds a construct, or null. Clang's own functions for regions have no name worth showing. */
const char *jsi_construct_function(const jsi_job *job, uint64_t site_key);

typedef struct {
    uint64_t count;
    double work_ns, wait_ns;
} jsi_omp_sum;

/* The threads of one number, on all ranks. */
typedef struct {
    uint64_t key;
    jsi_construct construct;
    uint32_t thread;
    jsi_omp_sum sum;
    double metered_ns, counters[JSI_MAX_COUNTERS];
} jsi_construct_thread;

typedef struct {
    uint64_t key; /* the construct's */
    jsi_construct construct;
    jsi_omp_sum sum;     /* over all threads */
    uint64_t count;      /* a pass that a team makes together counts once */
    double time_ns;      /* summed over ranks: for what a team does together its longest thread's, else all threads' */
    double imbalance_ns; /* summed over ranks: the most work of a thread less the mean */
    uint32_t ranks, most_threads;
    uint32_t slowest_rank, slowest_thread; /* where that difference was largest */
    double slowest_excess_ns;
} jsi_construct_row;

/* One rank's threads, over its outermost regions. */
typedef struct {
    uint32_t rank, threads, busiest_thread, cores;
    uint64_t cpus;      /* the key of the list of cores that it started with */
    uint32_t uncounted; /* a bit for each counter that it could not count */
    double wall_ns, region_ns, work_ns, wait_ns, busiest_work_ns;
} jsi_team_row;

typedef struct {
    jsi_table constructs, threads, teams; /* of the three above; teams by rank */
} jsi_constructs;

jsi_constructs jsi_constructs_find(const jsi_job *job);
void jsi_constructs_free(jsi_constructs *found);
