/* Each rank's speed over time: the usual time for the work that it did, over the time that it took. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_variance(jsi_job *job, jsi_extent extent);

/* For a view with room for more bands of ranks than a terminal has. */
json_t *jsi_variance_in_bands(jsi_job *job, jsi_extent extent, size_t most_bands);
