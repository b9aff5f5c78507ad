/* Looks at the program's threads one by one, which is too dear for every epoch. For the helper. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "format/records.h"

#include <sched.h>

/* A zeroed one is ready. */
typedef struct {
    uint64_t looked_at_ns, next_look_ns, other_cpu_ns;
    jsi_map cpu_ns, delay_ns; /* by thread, from 1 */
    uint32_t working;         /* the most that have worked at a time, the main one included */
    cpu_set_t cpus;           /* on which those may run */
    uint64_t activity;
} jsi_threads;

/* Adds the other threads' run delay to some epochs. Where the threads or their CPUs have changed, it appends the
 * attributes that say so. */
void jsi_threads_watch(jsi_threads *threads, jsi_epoch *epoch, jsi_buffer *attributes);

/* For a rank that seems to stand still: whether, since the last call, another thread has read or written anything, or
 * a child has run. */
bool jsi_threads_work_unseen(jsi_threads *threads);

/* A sleep for a set time, for input or for a child can end by itself. One on a lock or a join needs another thread. */
typedef enum { JSI_AWAKE, JSI_SLEEPS_FOR_NOW, JSI_SLEEPS_ON_THREAD, JSI_SLEEPS_FOR_GOOD } jsi_sleep;
jsi_sleep jsi_sleep_of(int thread);

void jsi_threads_free(jsi_threads *threads);
