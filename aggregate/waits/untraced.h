/* Estimates the whole run's waits and critical path from the summaries, corrected by what the windows show.
 * docs/waits.md gives the method. */
#pragma once

#include "aggregate/waits/findings.h"

/* Replaces the traced waits with those of the whole run for the ranks in scope, and fills the path. */
void jsi_estimate_waits(jsi_job *job, jsi_wait_findings *findings);
