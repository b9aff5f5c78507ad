/* The critical path as --critical-path followed it while the job ran. */
#pragma once

#include "aggregate/run/job.h"
#include "format/critical_path.h"

/* Over the span in scope. Without --openmp, JSI_USEFUL is the same as JSI_OUTSIDE_MPI, and
 * JSI_OUTSIDE_OPENMP is 0. */
typedef struct {
    double path_ns[JSI_MEASURES]; /* the longest path through the job: [JSI_USEFUL] is the useful time on it */
    double own_ns[JSI_MEASURES];  /* the longest within one rank, by the same clock */
} jsi_followed_path;

/* False where the run has no such path, or the scope leaves ranks out. Warns of what makes the path too short. */
bool jsi_read_followed_path(const jsi_job *job, jsi_followed_path *path);
