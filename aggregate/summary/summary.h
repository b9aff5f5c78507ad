/* What ran, how it ended, what slowed it, and where its time went, by part, MPI function, host and rank. */
#pragma once

#include "aggregate/diagnosis/anomalies.h"

typedef struct {
    double wall_ns, mpi_ns, compute_ns, cpu_ns, tool_ns;
} jsi_rank_times;

typedef struct {
    uint32_t rank;
    jsi_ending ended;
    const char *host;
    jsi_rank_times times;
    int64_t samples, events, peak_rss_bytes;
    jsi_counters counters;
    jsi_rank_set cpus; /* empty where they are not known */
    int64_t threads;
} jsi_rank_summary;

typedef struct {
    const char *host;
    jsi_rank_set ranks;
    jsi_rank_times times; /* the mean of its ranks */
    double clock_offset_ns, clock_drift;
} jsi_host_summary;

typedef struct {
    const char *name;
    uint64_t count;
    int64_t bytes_sent;
    double time_ns;
} jsi_call_summary;

typedef struct {
    const jsi_job *job;
    uint64_t ranks_read;
    bool complete;
    jsi_rank_set selected_ranks, promoted_ranks, thinned_ranks;
    const jsi_anomalies *findings;
    jsi_time_parts time; /* of the mean rank */
    double period_ns;    /* between samples, as it took effect */
    jsi_rank_times mean_rank;
    JSI_ARRAY(jsi_call_summary) calls;
    JSI_ARRAY(jsi_host_summary) hosts;
    JSI_ARRAY(jsi_rank_summary) extreme_ranks, per_rank; /* the first are at the two ends of the order by computing */
} jsi_summary;

const jsi_summary *jsi_find_summary(const jsi_job *job, jsi_extent extent);
