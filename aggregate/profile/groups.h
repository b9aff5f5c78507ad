/* Sorts ranks into groups that behave alike, from their summaries, so that the sampled ranks of a group can stand
 * for the others. */
#pragma once

#include "aggregate/account/account.h"
#include "aggregate/run/engine.h"
#include "selector/behaviour.h"

/* A rank's main thread and its other threads are sampled and scaled apart. */
enum { JSI_MAIN_THREAD, JSI_OTHER_THREADS, JSI_THREAD_KINDS };

typedef struct {
    uint32_t rank;
    uint32_t group;
    uint32_t ordinal;   /* among the sampled ranks of its group */
    bool sampled;       /* while computing, in a window that counts */
    double promoted_ns; /* outside MPI, while it was slow; 0 unless it was sampled for that */
    double wall_ns;
    double busy_ns[JSI_THREAD_KINDS];     /* the main thread's time outside MPI; the other threads' CPU time */
    uint64_t begin_ns, end_ns;            /* of its summaries */
    uint64_t seen_from_ns, seen_until_ns; /* the time that its windows stand for */
    jsi_behaviour behaviour;
} jsi_member;

typedef struct {
    jsi_rank_set ranks, sampled;
    double busy_ns[JSI_THREAD_KINDS];
    double covered_ns[JSI_THREAD_KINDS]; /* the part of that for which its samples can stand */
    double spread;                       /* the root mean square distance of its ranks from their mean behaviour */
    double surplus;  /* the share of its computing that its sampled ranks do not show, by their mean behaviour */
    double coverage; /* the share of the span between its first window and its last */
} jsi_group;

typedef struct {
    jsi_table members; /* of jsi_member, by rank */
    JSI_ARRAY(jsi_group) groups;
    /* Of the windows that count. Ranks that were asked for by name and have no planned ones are shown by the samples
     * that they took for being slow, and those stand only for the times when they were. */
    jsi_window_reason reason;
} jsi_grouping;

/* Lets them be found in the same reading as the next pass. */
void jsi_request_groups(const jsi_job *job);
void jsi_group_ranks(const jsi_job *job, jsi_grouping *grouping);

/* Null for a rank that is not in scope. */
const jsi_member *jsi_member_of(const jsi_grouping *grouping, uint32_t rank);

static inline bool jsi_is_sample_of(const jsi_record *record, jsi_window_reason reason) {
    return record->type == JSI_RECORD_SAMPLE && record->window.reason == reason && record->sample.weight_ns;
}
