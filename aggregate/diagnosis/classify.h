/* The sixth stage: a finding's cause, decided once, from its symptom and its evidence. */
#pragma once

#include "aggregate/diagnosis/finding.h"

/* Completes the evidence, and sets the cause. That is JSI_CAUSE_NONE for what is not borne out, and for what a
 * bottleneck accounts for. */
void jsi_classify(jsi_finding *finding, size_t host_count);
