/* What `summary` and `anomalies` say of the findings as a whole. */
#pragma once

#include "report/diagnosis/statement.h"

typedef JSI_ARRAY(jsi_statement) jsi_statements;

/* The costliest few of both lists. A standstill comes first. */
jsi_statements jsi_word_findings(const jsi_anomalies *found, size_t max_count);

/* The headline where there is no finding. */
const char *jsi_all_clear(const jsi_anomalies *found);

/* The advice of the first few, each once. */
jsi_lines jsi_things_to_try(const jsi_job *job, const jsi_statements *statements);

/* What could be seen and what could not, so that a reader can weigh the verdict. */
jsi_lines jsi_observations(const jsi_anomalies *found);
