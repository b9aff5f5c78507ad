/* The speed of each device's kernels over time: their baseline time over the time that they took. */
#pragma once

#include "aggregate/run/result.h"

typedef struct {
    uint32_t rank, device;
    const char *host, *name;
    const char *kernel; /* that lost most beyond its noise, or null */
    float mean_speed;
    const float *speed; /* for each step; NAN where there is nothing to compare */
} jsi_device_speed;

typedef JSI_ARRAY(jsi_device_speed) jsi_device_speeds;

/* The steps begin with the scope. The slowest device comes first. */
jsi_device_speeds jsi_find_device_speeds(const jsi_job *job, double step_ns, size_t steps, jsi_extent extent);
