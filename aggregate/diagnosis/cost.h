/* The third pass: who waited for each finding, and so what it cost the job. */
#pragma once

#include "aggregate/diagnosis/findings.h"

/* Fills in the delayed ranks and the loss, and drops the findings that cost less than `least_ns`. Reorders the
 * episodes. */
void jsi_cost_findings(jsi_job *job, jsi_findings *findings, jsi_table *episodes, uint32_t rank_count, double least_ns);
