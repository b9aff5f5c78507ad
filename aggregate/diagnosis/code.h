/* The fifth stage: the code in which extra time went, found by setting the culprits' stacks against others. It comes
 * before the cause, for which new code is evidence. */
#pragma once

#include "aggregate/diagnosis/finding.h"

/* The samples that can hold the extra time. */
typedef enum {
    JSI_WHEN_RUNNING,
    JSI_WHEN_ASLEEP,
    JSI_WHEN_FAULTING,
    JSI_WHEN_IN_FILES,
    JSI_WHEN_ALONE
} jsi_sample_filter;

typedef struct {
    jsi_rank_set ranks;
    int32_t thread;
    uint64_t role;
    double begin_ns, end_ns;
    jsi_sample_filter filter;
    uint64_t site;      /* 0, or the call that the extra time comes just before */
    double extra_share; /* of the time that the culprits' samples stand for */
    jsi_blamed_code *answer;
    jsi_rank_bursts bursts; /* empty, or the only times in the span that count */
    double baseline_end_ns; /* 0, or the time after which other samples are no baseline */
} jsi_code_question;

typedef JSI_ARRAY(jsi_code_question) jsi_code_questions;

void jsi_find_code(const jsi_job *job, const jsi_peers *peers, const jsi_code_questions *questions);

/* Fills in the `code` of the findings that lie in code. */
void jsi_find_code_of(const jsi_job *job, const jsi_peers *peers, jsi_findings *findings);
