/* The OpenMP constructs by source line: their counts, times, waiting and counters, for each thread. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_regions(jsi_job *job, jsi_extent extent);
