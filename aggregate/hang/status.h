/* What each rank is doing now, or was doing at the end, with ranks grouped by where they stand. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_status(jsi_job *job, jsi_extent extent);
