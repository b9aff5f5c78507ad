/* Resident size over time, which every run records. */
#pragma once

#include "aggregate/result.h"

/* Adds to `result` each rank's peak, growth and course, and what stands out among the ranks. */
void jsi_add_resident_sizes(jsi_job *job, jsi_extent extent, json_t *result);
