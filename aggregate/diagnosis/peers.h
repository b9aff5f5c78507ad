/* The first pass: what the ranks have in common at each moment, and how each compares with the rest over the run. */
#pragma once

#include "aggregate/diagnosis/profile.h"
#include "aggregate/run/engine.h"

enum { JSI_GROUPS = 16 };

/* How late the latest rank was, as a share of the time. */
typedef struct {
    double outside;  /* in its computing, halted, or in long naps between polls */
    double anywhere; /* also off its core in calls, or in single passes; 1 or more if it may explain any wait */
    double transfer; /* in its calls, which may be the others' doing */
    double core;     /* in its computing, by a slow core */
    double busy;     /* outside calls: the most of any rank, late or not */
} jsi_lateness;

typedef struct {
    double begin_ns, bin_ns;
    size_t bins;
    double *common;             /* by group and bin; the last group stands for all ranks */
    double *asleep_share;       /* by bin: the sum over ranks of sleeps beyond the usual */
    bool *lopsided;             /* by bin */
    jsi_lateness *lateness;     /* by bin */
    jsi_table profiles;         /* in the order of their ranks */
    jsi_table phases;           /* see phases.h */
    uint32_t rank_count;        /* with data and in scope */
    bool all_ranks;             /* none is missing or out of scope */
    double usual_slowdown;      /* the slowest core's, at the calmer times: in a large job some core is always slow */
    double usual_lateness;      /* likewise */
    double usual_core_lateness; /* likewise */
    double most_transfer_ns;    /* what slow messages can have cost at most */

    /* What was there to see. */
    uint32_t observed;
    uint32_t crowded_ranks, ranks_with_probe, ranks_with_instructions;
    double computing_ns, compared_ns; /* all, and on edges whose usual time is known */
} jsi_peers;

/* `work` has an item for each of the team's threads. */
jsi_peers jsi_peers_find(jsi_job *job, struct jsi_examined *work);
void jsi_peers_free(jsi_peers *peers);

/* Null for a rank that has no main loop. */
const jsi_profile *jsi_peers_profile(const jsi_peers *peers, uint32_t rank);

/* The share of their computing in a span that was more than usual on most ranks of a group, or on most of all ranks. */
double jsi_peers_common(const jsi_peers *peers, uint64_t group, double begin_ns, double end_ns);
double jsi_all_peers_common(const jsi_peers *peers, size_t bin);

/* Whether, for most of a span, most ranks of a group did more work while the rest of it waited for them. */
bool jsi_peers_were_lopsided(const jsi_peers *peers, double begin_ns, double end_ns);

/* How much longer than usual the ranks slept outside calls in a span, in all. */
double jsi_peers_asleep_ns(const jsi_peers *peers, double begin_ns, double end_ns);

jsi_lateness jsi_peers_lateness(const jsi_peers *peers, double begin_ns, double end_ns);

/* By what share of a span a slow core made some rank later than one usually does. */
double jsi_peers_core_lateness(const jsi_peers *peers, double begin_ns, double end_ns);

/* Whether some rank was clearly later than the latest usually is. */
bool jsi_peers_were_late(const jsi_peers *peers, double begin_ns, double end_ns);
