/* Each rank's totals and each call site's, from the summaries. All reports start from these, so that they agree. */
#pragma once

#include "aggregate/account/sites.h"

typedef struct {
    JSI_ARRAY(jsi_rank_totals) ranks; /* those in scope, in order */
    JSI_ARRAY(jsi_site_row) sites;
    double wall_ns;            /* summed over the ranks */
    double waiting_for_cpu_ns; /* of the rank that waited longest */
} jsi_account;

/* Lets the account be made in the same reading as the next pass. */
void jsi_request_account(const jsi_job *job);

/* It is made once for a job. */
const jsi_account *jsi_account_of(const jsi_job *job);

/* Null for a rank that is not in it. */
const jsi_rank_totals *jsi_totals_of(const jsi_account *account, uint32_t rank);

/* Empty where they are not known. */
jsi_rank_set jsi_cpus_of(const jsi_job *job, const jsi_rank_totals *totals);

jsi_time_parts jsi_mean_parts(const jsi_account *account);
