/* The first step in opening a job: scans the files, and finds its ranks, their hosts and how they ended. */
#pragma once

#include "aggregate/run/job.h"

/* False where no rank has data. */
bool jsi_survey(jsi_job *job, jsi_error *error);
