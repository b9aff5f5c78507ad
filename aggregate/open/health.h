/* What is damaged, missing or thinned in a job's data. */
#pragma once

#include "aggregate/run/result.h"

/* For an analysis that uses no times from the summaries: gets the recorder's notes without decoding the rest, and
 * so leaves out the warnings on thinning. */
void jsi_read_only_notes(const jsi_job *job);

/* Call these two after the analysis: part of what they know comes from reading the summaries, which they do
 * themselves if no pass has. */

/* Whether every rank ended in order and nothing is damaged or lost. */
bool jsi_job_is_complete(const jsi_job *job);
const jsi_warnings *jsi_job_warnings(const jsi_job *job);
