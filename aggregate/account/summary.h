/* What ran, how it ended, and where its time went, by MPI function, host and rank. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_summary(jsi_job *job, jsi_extent extent);
