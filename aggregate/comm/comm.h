/* Who sends what to whom, and what each call site costs. All from the summaries, so for every rank and the whole run.
 */
#pragma once

#include "aggregate/comm/sites.h"

typedef struct {
    uint64_t key;
    uint32_t src;
    int32_t dst; /* negative where it is not known */
    uint64_t messages, bytes;
} jsi_pair;

typedef JSI_ARRAY(jsi_pair) jsi_pairs;

typedef struct {
    int64_t least_bytes, most_bytes;
    uint64_t messages;
    double share;
} jsi_size_class;

typedef struct {
    uint32_t rank_count;
    struct {
        uint64_t pairs, messages, bytes;
        double between_hosts_share;
    } point_to_point;
    jsi_comm_sites calls;
    JSI_ARRAY(jsi_size_class) sizes;
    uint32_t matrix_band;
    jsi_pairs matrix; /* only the cells with traffic, each named by the first ranks of its bands */
    jsi_pairs pairs;
} jsi_comm;

const jsi_comm *jsi_find_comm(const jsi_job *job, jsi_extent extent);

/* Lets it be found in the same reading as the next pass. */
void jsi_request_traffic(const jsi_job *job);
