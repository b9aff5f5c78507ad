/* Checks the name that --region gives. */
#pragma once

#include "aggregate/run/job.h"

/* Replaces it with the run's own spelling. False, with the nearest name, where the run has no such region. */
bool jsi_settle_region(const jsi_job *job, jsi_scope *scope, jsi_error *error);
