/* Each rank's speed over time: the usual time for the work that it did, over the time that it took. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_variance(jsi_job *job, jsi_extent extent);
