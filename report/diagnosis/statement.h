/* The words for what the diagnosis found. They belong to the job. */
#pragma once

#include "aggregate/diagnosis/anomalies.h"
#include "report/view/fields.h"

/* An anomaly or a bottleneck. */
typedef struct {
    const char *kind; /* or cause */
    jsi_rank_set ranks;
    jsi_lines hosts;
    double lost_ns;
    const char *headline, *advice;
    jsi_lines evidence;
} jsi_statement;

jsi_statement jsi_word_anomaly(const jsi_job *job, const jsi_finding *finding);
json_t *jsi_anomaly_fields(const jsi_job *job, const jsi_finding *finding);

jsi_statement jsi_word_bottleneck(const jsi_job *job, const jsi_bottleneck *found);
json_t *jsi_bottleneck_fields(const jsi_job *job, const jsi_bottleneck *found);

/* For those two: a statement with its ranks, hosts and cost, and `ranks 0-3 on a, b`. */
jsi_statement jsi_begin_statement(const jsi_job *job, const char *kind, jsi_rank_set ranks, double lost_ns);
const char *jsi_who(const jsi_job *job, const jsi_statement *statement);
/* `1.2 s (20%)` */
jsi_cell jsi_as_loss(const jsi_job *job, double lost_ns);
/* The end of a headline, or nothing. */
static inline jsi_cell jsi_in_region(const jsi_blamed_code *code) {
    return code->region ? jsi_phrase(", in the region '%s'", code->region) : jsi_as_text("");
}
/* A line on the samples, and where there are none, how to get them. */
void jsi_add_code_words(const jsi_job *job, const jsi_blamed_code *code, uint32_t rank, jsi_statement *statement);
