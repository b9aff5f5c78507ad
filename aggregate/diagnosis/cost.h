/* The last stage: who waited for each finding, and so what it cost the job. */
#pragma once

#include "aggregate/diagnosis/finding.h"

/* Fills in the delayed ranks, and what each finding would have cost alone. Reorders the episodes. */
void jsi_find_costs_alone(const jsi_job *job, jsi_episodes *episodes, uint32_t rank_count, jsi_findings *findings);

/* Lowers the costs of findings that overlap, so that they add up to what the job lost. */
void jsi_share_costs(jsi_findings *findings);
