/* Exact sums for each call site, over ranks. */
#pragma once

#include "aggregate/account/totals.h"
#include "aggregate/run/result.h"

typedef struct {
    uint64_t key; /* the site's */
    jsi_site_totals sum;
    uint64_t ranks;
    double longest_ns; /* the most time that one rank spent here */
    uint64_t longest_rank;
    double quickest_ns;    /* the least, over the ranks, of `least_ns` per call. Infinite where no call has ended */
    double quickest_bytes; /* per call, on that rank */
} jsi_site_row;

jsi_table jsi_site_table(void);

/* For a map, once it has added up the rank. */
void jsi_add_sites(jsi_table *sites, jsi_stream *stream, const jsi_totals *totals);
