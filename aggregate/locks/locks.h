/* Time that the program's own threads sleep on mutexes, condition variables and joins, estimated from the looks that
 * the traced ranks took at their threads. */
#pragma once

#include "aggregate/symbols/symbols.h"

typedef enum {
    JSI_LOCK_MUTEX,
    JSI_LOCK_CONDITION,
    JSI_LOCK_JOIN,
    JSI_LOCK_RWLOCK,
    JSI_LOCK_BARRIER,
    JSI_LOCK_OTHER
} jsi_lock_kind;

typedef struct {
    uint64_t key;
    jsi_lock_kind kind;
    const jsi_frame *frame;
    uint32_t rank, thread;
    uint64_t threads; /* at a site: how many waited there */
    double time_ns;
    double share; /* of the thread's rank's time, or of the mean thread's at a site */
} jsi_lock_row;

typedef struct {
    jsi_rank_set traced_ranks;
    JSI_ARRAY(jsi_lock_row) sites, threads; /* the longest first */
} jsi_lock_waits;

const jsi_lock_waits *jsi_find_lock_waits(const jsi_job *job);
