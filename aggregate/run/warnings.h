/* What is damaged, missing or thinned in a job's data. */
#pragma once

#include "aggregate/run/job.h"

#include <jansson.h>

/* For the code between passes; a map uses jsi_stream_remark. A text that is already there is not repeated. */
__attribute__((format(printf, 2, 3))) void jsi_warn(jsi_job *job, const char *format, ...);

/* `ranks 3-5: text`, or nothing for an empty set. */
void jsi_warn_of_ranks(jsi_job *job, const jsi_rank_set *ranks, const char *text);

/* For an analysis that uses no times from the summaries: gets the recorder's notes without decoding the rest, and
 * so leaves out the warnings on thinning. */
void jsi_read_only_notes(jsi_job *job);

/* Call these two after the analysis: part of what they know comes from reading the summaries, which they do
 * themselves if no pass has. */

/* Whether every rank ended in order and nothing is damaged or lost. */
bool jsi_job_is_complete(jsi_job *job);
/* A new array of texts. */
json_t *jsi_job_warnings(jsi_job *job);
