/* Estimates the critical path without a full trace: in each step, the rank that computes the most. */
#pragma once

#include "aggregate/waits/site_steps.h"

/* Fills the tables' path and its code. */
void jsi_estimate_path(const jsi_job *job, const jsi_comparison *ranks, jsi_wait_tables *found);
