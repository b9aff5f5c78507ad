#pragma once

#include "aggregate/result.h"

/* Adds `devices` to the result of the variance analysis: the speed of each device's kernels in the same steps, the
 * slowest device first. */
void jsi_add_device_speeds(jsi_job *job, size_t steps, jsi_extent extent, json_t *variance);
