/* Replays a full trace as if messages took no time, which gives the useful time on the critical path. */
#pragma once

#include "aggregate/trace/coverage.h"

bool jsi_replay(const jsi_job *job, const jsi_coverage *coverage, double *path_ns, jsi_error *error);
