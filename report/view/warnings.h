/* The words for what a report has to say about its data. */
#pragma once

#include "report/view/text.h"

/* Call it after the analysis, on all processes. */
jsi_lines jsi_warning_lines(const jsi_job *job);

/* Those of `memory`, which are about no single job, and then those of each job. */
jsi_lines jsi_query_warnings(const jsi_job *memory, jsi_job *const *jobs, size_t job_count);
