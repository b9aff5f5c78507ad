/* The first reading: takes each rank through baseline and attribution on its own, and adds up what they share. */
#pragma once

#include "aggregate/diagnosis/attribute.h"

/* What there was to see. */
typedef struct {
    uint64_t key;
    uint64_t observed; /* a bit for each metric that some rank has */
    uint32_t ranks, ranks_with_probe, ranks_with_instructions;
    double computing_ns, compared_ns; /* all, and on edges that have a baseline */
} jsi_diagnosis_coverage;

typedef struct {
    jsi_peers peers;
    jsi_diagnosis_coverage coverage;
} jsi_compared;

/* It is made once for a job. */
const jsi_compared *jsi_compare_peers(const jsi_job *job);
