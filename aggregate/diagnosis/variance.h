/* Each rank's speed over time: the baseline time for the work that it did, over the time that it took. */
#pragma once

#include "aggregate/devices/speeds.h"

/* Speeds are NAN where there is nothing to compare. */
typedef struct {
    uint32_t rank;
    const char *host;
    float mean_speed, thread_speed;
    int64_t slowest_thread;
    const float *speed; /* for each step */
} jsi_rank_speed;

/* A run of ranks, with the speed of its slowest rank in every step. */
typedef struct {
    const jsi_rank_speed *first, *last;
    const float *speed;
} jsi_band_speed;

typedef struct {
    double start_ns, step_ns;
    size_t steps;
    JSI_ARRAY(jsi_rank_speed) per_rank, slowest_ranks;
    JSI_ARRAY(jsi_band_speed) bands;
    jsi_device_speeds devices;
    bool has_devices;
    jsi_extent extent; /* of a report; `per_rank` is always there */
} jsi_variance;

const jsi_variance *jsi_find_variance(const jsi_job *job, jsi_extent extent, size_t most_bands);

/* Lets them be found in the same reading as the next pass. */
void jsi_request_speeds(const jsi_job *job);
