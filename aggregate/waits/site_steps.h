/* What the summaries say of each rank's sites, and of how the ranks compare, step by step through the run. */
#pragma once

#include "aggregate/waits/tables.h"

enum { JSI_MAX_STEPS = 64 };

typedef struct {
    uint64_t from_ns;
    double length_ns;
    size_t count;
} jsi_steps;

size_t jsi_step_at(const jsi_steps *steps, uint64_t time_ns);
double jsi_share_in_step(const jsi_steps *steps, size_t step, const jsi_epoch *epoch);

typedef struct {
    double calls, time_ns;
} jsi_step_sum;

/* One rank's sums for a site that can wait. Failed polls add to the time alone. */
typedef struct {
    uint64_t key; /* the site's */
    uint64_t function;
    jsi_pattern pattern;
    bool completes_requests;
    double calls, time_ns, bytes;
    double least_ns;       /* as in jsi_site_totals */
    jsi_step_sum *by_step; /* null unless it completes collectives */
} jsi_stepped_site;

typedef struct {
    jsi_table sites;
    JSI_ARRAY(uint32_t) positions; /* in those from 1, by the rank's id */
    double useful_ns[JSI_MAX_STEPS];
} jsi_site_steps;

/* For a map that wants epochs. `collective_sites` are those of the tables. */
void jsi_read_site_steps(jsi_stream *stream, const jsi_steps *steps, const jsi_table *collective_sites,
                         jsi_site_steps *own_sums);
void jsi_site_steps_free(jsi_site_steps *own_sums);

/* The rank with the least of something, and its site. */
typedef struct {
    uint64_t key;
    uint64_t ranks; /* that were compared */
    double least;
    uint64_t rank, site;
} jsi_extreme;

typedef struct {
    jsi_steps steps;
    jsi_table extremes;
    size_t rank_count;
    bool is_pair; /* the job has two ranks, so each can wait only for the other */
} jsi_comparison;

/* Reads all ranks. The caller frees `extremes`. */
jsi_comparison jsi_compare_ranks(const jsi_job *job, const jsi_table *collective_sites);

/* These are null where no rank has the thing. The first three compare the ranks that are taken to call a collective
 * together: who has the quickest calls at best, who spends the most time, and who, of those that can make others wait,
 * has the quickest calls on average in a step. */
const jsi_extreme *jsi_quickest_call(const jsi_comparison *ranks, const jsi_stepped_site *site);
const jsi_extreme *jsi_longest_stay(const jsi_comparison *ranks, const jsi_stepped_site *site);
const jsi_extreme *jsi_latest_comer(const jsi_comparison *ranks, const jsi_stepped_site *site, size_t step);
/* Who computes the most in a step. `least` is that time, negated. */
const jsi_extreme *jsi_busiest(const jsi_comparison *ranks, size_t step);
