/* What the ranks have in common at each moment, and how each compares with the rest over the run. compare.c fills it in
 * from a first reading of all ranks, and the stages consult it in the second. */
#pragma once

#include "aggregate/diagnosis/history.h"

enum { JSI_QUARTERS = 4 };

/* How late the latest rank was, as a share of the time. */
typedef struct {
    double outside;  /* in its computing, halted, or in long naps between polls */
    double anywhere; /* also off its core in calls, or in single passes; 1 or more if it may explain any wait */
    double transfer; /* in its calls, which may be the others' doing */
    double busy;     /* outside calls: the most of any rank, late or not */
} jsi_lateness;

/* All ranks in one bin of time. */
typedef struct {
    jsi_lateness lateness;
    double waiting_share; /* of the ranks: those that were as quick as ever, and waited clearly longer */
    double excess_ns;     /* their extra work, sleeps and page faults together */
    double backlog;       /* the sends so far less the receives; 0 where they may merely be under way */
} jsi_moment;

/* A rank over its main loop. Shares are of the wall time. */
typedef struct {
    uint32_t rank;
    uint64_t role;
    double begin_ns, end_ns;
    double baseline_share, deviation;    /* of computing, faults left out */
    double quarter_shares[JSI_QUARTERS]; /* outside calls, as observed */
    double steady_share;                 /* outside calls, less the excess over the baseline: also code that has none */
    double delay_share, baseline_delay_share, asleep_share, paging_share;
    double probe_ns, mean_probe_ns; /* at its calm times, and over all */
    double growth, growth_ns;       /* where its steps grow clearly: by what factor, and the time that this adds */
    bool grows_steadily;
    double small_call_ns;
    double most_loss_ns, most_burst_ns; /* what all its episodes can have cost, slow messages aside, and one segment */
} jsi_profile;

/* The ranks that make the same calls. */
typedef struct {
    uint64_t key;
    double *common;        /* by bin: the share of their computing that was above the baseline on most of them */
    bool has_reference;    /* there are several */
    jsi_profile reference; /* what each is held against */
    double quantile;       /* of their profiles, that gives it */
} jsi_role;

/* Sums over the ranks that passed an edge. */
typedef struct {
    uint64_t key;
    double compute_ns;
    double ranks, time, time_squares, count, probe; /* of logarithms, where the edge belongs to one phase */
} jsi_shared_edge;

typedef struct {
    double begin_ns, bin_ns;
    size_t bins;
    jsi_moment *moments; /* by bin */
    jsi_table roles;     /* of jsi_role */
    jsi_role everyone;   /* stands in for a role with one rank */
    jsi_table edges;     /* of jsi_shared_edge */
    jsi_table profiles;  /* of this process' ranks that have a main loop, in order */
    uint32_t rank_count; /* with data and in scope */
    bool has_backlog;
    bool all_ranks; /* none is missing or out of scope */
    /* At the calmer times, since in a large job some core is always slow, and some rank late. */
    double baseline_slowdown, baseline_lateness;
    double most_transfer_ns; /* what slow messages can have cost */
} jsi_peers;

typedef struct {
    size_t first, last;
} jsi_bins;

jsi_bins jsi_bins_of(const jsi_peers *peers, double begin_ns, double end_ns);

/* The mean of the bins of a span, but the sum of their excess and the latest of their latenesses. */
jsi_moment jsi_peers_during(const jsi_peers *peers, double begin_ns, double end_ns);
double jsi_common_during(const jsi_peers *peers, uint64_t role, double begin_ns, double end_ns);

/* Null for a rank that has no main loop, or is another process'. */
const jsi_profile *jsi_profile_of(const jsi_peers *peers, uint32_t rank);

/* Its peers' reference, or null unless the rank is clearly slower than they are from start to end. */
const jsi_profile *jsi_quicker_peers(const jsi_peers *peers, const jsi_profile *own);

/* By what share of the time. */
double jsi_surplus_share(const jsi_profile *own, const jsi_profile *peers);

/* The share of the time by which a rank exceeds its peers in something that they have next to none of. */
static inline double jsi_counted_surplus(double own_share, double peers_share, const jsi_profile *peers) {
    return peers_share < JSI_MINOR_SHARE / 2 * peers->baseline_share ? own_share - peers_share : 0;
}

static inline jsi_lateness jsi_later_of(jsi_lateness a, jsi_lateness b) {
    return (jsi_lateness){JSI_MAX(a.outside, b.outside), JSI_MAX(a.anywhere, b.anywhere),
                          JSI_MAX(a.transfer, b.transfer), JSI_MAX(a.busy, b.busy)};
}

void jsi_peers_free(jsi_peers *peers);
