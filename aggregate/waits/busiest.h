/* Estimates the critical path without a full trace: in each step, the rank that computes the most. */
#pragma once

#include "aggregate/waits/ledger.h"

/* Fills the findings' path and its code. */
void jsi_estimate_path(jsi_job *job, const jsi_comparison *ranks, jsi_wait_findings *findings);
