/* Resident size over time, which every run records. */
#pragma once

#include "aggregate/run/result.h"

enum { JSI_MAX_RESIDENT_STEPS = 60 };

typedef struct {
    uint32_t rank;
    jsi_ending ended;
    const char *host;
    int64_t peak_rss_bytes, last_rss_bytes;
    double peak_ns;
    double growth_bytes_per_s; /* 0 where it is not steady, and NAN where the run is too short to say */
    size_t step_count;
    float rss_bytes[JSI_MAX_RESIDENT_STEPS]; /* the largest size in each step; 0 where there is none */
} jsi_resident_rank;

typedef struct {
    double start_ns, step_ns;
    struct {
        const char *host; /* null where no size was recorded */
        int64_t peak_rss_bytes;
    } fullest_host;
    jsi_rank_set growing_ranks;
    jsi_resident_rank fastest_growing; /* if any grows */
    int64_t peak_rss_bytes, mean_peak_rss_bytes;
    double imbalance;
    JSI_ARRAY(jsi_resident_rank) per_rank, largest_ranks;
} jsi_resident_sizes;

jsi_resident_sizes jsi_find_resident_sizes(const jsi_job *job, jsi_extent extent);

/* Lets it be found in the same reading as the next pass. */
void jsi_request_resident_sizes(const jsi_job *job);
