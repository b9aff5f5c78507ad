/* Adds up the findings' waits one rank at a time, so that they need never be in memory together. */
#pragma once

#include "aggregate/waits/findings.h"

typedef struct {
    jsi_table longest; /* of jsi_wait, the longest first */
    json_t *report;    /* the report's keys that are sums, with a null in place of `waits` */
} jsi_wait_sums;

/* Reads the waits to their end. `all_ns` is the time of the ranks in scope. The caller frees both parts. */
jsi_wait_sums jsi_sum_waits(const jsi_job *job, const jsi_wait_findings *findings, jsi_extent extent, double all_ns);

json_t *jsi_json_late_rank(int64_t rank);
json_t *jsi_json_basis(bool estimated);
