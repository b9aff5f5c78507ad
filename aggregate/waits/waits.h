/* Who waits for whom, where, and because of which code; and the critical path. docs/waits.md gives the method. */
#pragma once

#include "aggregate/waits/sums.h"

/* One rank's waiting at one site for one other rank. */
typedef struct {
    jsi_pattern pattern;
    uint32_t rank;
    int32_t caused_by; /* negative where it is not known */
    bool estimated;
    double time_ns, traced_ns;
    jsi_site_name site, late_call;
    struct {
        bool known;
        const jsi_frame *frame;
        double share, in_mpi_share;
    } late_code; /* what the late rank did meanwhile */
} jsi_named_wait;

typedef struct {
    uint32_t rank;
    bool in_mpi;
    const jsi_frame *frame;
    double time_ns, share;
} jsi_path_row;

typedef JSI_ARRAY(jsi_path_row) jsi_path_rows;

typedef struct {
    const jsi_job *job;
    bool estimated;
    double wait_share;
    jsi_wait_sums sums;
    JSI_ARRAY(jsi_named_wait) waits;
    jsi_path_rows critical_path, critical_ranks;
    jsi_match_counts matching;
} jsi_waits;

/* Null, with an error, where a temporary file failed. `all_waits` is as for jsi_sum_waits. */
const jsi_waits *jsi_find_waits(const jsi_job *job, jsi_extent extent, jsi_table *all_waits, jsi_error *error);
