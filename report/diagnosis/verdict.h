/* What `summary` and `anomalies` say of the findings as a whole. */
#pragma once

#include "aggregate/store/past.h"
#include "report/diagnosis/statement.h"

typedef JSI_ARRAY(jsi_statement) jsi_statements;

/* The costliest few of both lists. A standstill comes first. */
jsi_statements jsi_word_findings(const jsi_anomalies *found, size_t max_count);

/* The headline where there is no finding. */
const char *jsi_all_clear(const jsi_anomalies *found);

/* The costliest finding, or else the kind `none`. */
jsi_statement jsi_verdict(const jsi_anomalies *found);
void jsi_add_verdict(const jsi_anomalies *found, jsi_job_row *row);

/* The job against its earlier runs: a sentence if it is slower, or else null; and the fields, or null. */
const char *jsi_word_past(const jsi_job *job);
json_t *jsi_past_fields(const jsi_job *job);

/* The advice of the first few, each once. */
jsi_lines jsi_things_to_try(const jsi_job *job, const jsi_statements *statements);

/* What could be seen and what could not, so that a reader can weigh the verdict. */
jsi_lines jsi_observations(const jsi_anomalies *found);
