/* The fourth stage: joins the ranks' episodes into findings, one for each fault. */
#pragma once

#include "aggregate/diagnosis/finding.h"

/* `rank_count` ranks were read. Reorders the episodes, and counts in `left_out` those for which there was no room. */
jsi_findings jsi_merge_episodes(const jsi_job *job, jsi_episodes *episodes, uint32_t rank_count, size_t *left_out);

/* Once they have their costs, and the costliest comes first: makes one finding of the times when a host's cores ran
 * slower by a like amount. */
void jsi_merge_slow_cores(const jsi_job *job, jsi_findings *findings);
