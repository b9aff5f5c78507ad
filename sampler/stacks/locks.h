/* Finds threads that sleep on a lock, a condition variable or a join by looking at them now and then, so that no lock
 * is wrapped. For the helper. */
#pragma once

#include "base/array.h"
#include "format/locks.h"

#include <sys/types.h>

/* What the last look at one thread found. */
typedef struct {
    uint64_t looked_at_ns, cpu_ns;
    bool is_asleep;
    jsi_lock_wait wait; /* its path is 0 where the sleep is on no futex */
    size_t position;    /* in `waits`, unless they were emptied since */
} jsi_lock_watch;

typedef struct {
    JSI_ARRAY(jsi_lock_wait) waits; /* the caller empties them */
    unsigned close_looks;
} jsi_locks;

static inline void jsi_locks_begin_round(jsi_locks *locks) { locks->close_looks = 0; }

void jsi_look_for_lock_wait(jsi_locks *locks, pid_t thread, jsi_lock_watch *watch, uint64_t now_ns);

/* After a time in which nobody looked. */
void jsi_resume_lock_watch(pid_t thread, jsi_lock_watch *watch, uint64_t now_ns);
