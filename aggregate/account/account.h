/* Each rank's totals and each call site's, from the summaries. All reports start from these, so that they agree. */
#pragma once

#include "aggregate/account/sites.h"
#include "aggregate/parallel/gather.h"

typedef JSI_ARRAY(jsi_rank_totals) jsi_totals_list; /* in the order of the ranks */

typedef struct {
    jsi_totals_list own;                             /* of this process' share of the ranks */
    jsi_rank_set ranks, selected, promoted, thinned; /* the first are all in scope */
    uint64_t rank_count;
    JSI_ARRAY(jsi_site_row) sites;
    double wall_ns;            /* summed over the ranks */
    double waiting_for_cpu_ns; /* of the rank that waited longest */
    jsi_time_parts mean_parts;
    bool has_cuda; /* some rank loaded its driver, so devices may have been read */
} jsi_account;

/* Lets the account be made in the same reading as the next pass. */
void jsi_request_account(const jsi_job *job);

/* It is made once for a job. */
const jsi_account *jsi_account_of(const jsi_job *job);

/* These fetch totals from the processes that hold them, so all processes must call them. The second gives null for a
 * rank that is not in the account, and the third an empty list to all but the process that writes the report. */
jsi_totals_list jsi_totals_of_ranks(const jsi_job *job, const jsi_rank_set *ranks);
const jsi_rank_totals *jsi_totals_of(const jsi_job *job, uint32_t rank);
jsi_totals_list jsi_totals_to_write(const jsi_job *job);

/* Empty where they are not known. */
jsi_rank_set jsi_cpus_of(const jsi_job *job, const jsi_rank_totals *totals);
