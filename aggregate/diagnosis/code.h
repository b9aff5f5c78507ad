/* Names the code in which a finding's extra time went, by setting the culprit's stacks against the usual ones. */
#pragma once

#include "aggregate/diagnosis/findings.h"

/* Fills in the findings' `code` where samples show it. Where the probe leaves it open whether there was more work or a
 * slower core, the samples settle the cause. */
void jsi_find_code(jsi_job *job, const jsi_peers *peers, jsi_findings *findings);

/* Drops the doubtful findings that their samples do not bear out. */
void jsi_settle_doubts(jsi_job *job, const jsi_peers *peers, jsi_findings *findings);

/* Whether the named function hardly ran outside the fault. */
bool jsi_shows_new_code(const jsi_finding *finding);

/* A slow or taken core slows whatever runs on it, and naming that code would blame the innocent. */
bool jsi_cause_lies_in_code(const jsi_finding *finding);
