/* Adds up the waits one rank at a time, so that they need never be in memory together. */
#pragma once

#include "aggregate/waits/tables.h"

typedef enum { JSI_BY_PATTERN, JSI_BY_SITE, JSI_BY_CULPRIT, JSI_BY_CULPRIT_HOST, JSI_WAIT_GROUPINGS } jsi_wait_grouping;

/* It travels between processes. Of its first three members only those that its group shares have a meaning. */
typedef struct {
    jsi_pattern pattern;
    int32_t late_rank;
    uint64_t site;
    double time_ns, share;
    bool estimated;
    jsi_ranks_label waiting_ranks, late_ranks;
} jsi_wait_sum;

typedef struct {
    double wait_ns;
    uint64_t unlisted_waits;
    JSI_ARRAY(jsi_wait) longest; /* the longest first */
    JSI_ARRAY(jsi_wait_sum) by[JSI_WAIT_GROUPINGS];
} jsi_wait_sums;

/* Reads the waits to their end. `all_ns` is the time of the ranks in scope. Where `all_waits` is not null, the first
 * process adds each jsi_wait to it. */
jsi_wait_sums jsi_sum_waits(const jsi_job *job, const jsi_wait_tables *found, jsi_extent extent, double all_ns,
                            jsi_table *all_waits);
