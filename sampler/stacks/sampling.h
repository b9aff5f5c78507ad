/* Stack samples from all of the program's threads, by the best source that the host allows. For the helper. */
#pragma once

#include "sampler/stacks/locks.h"
#include "sampler/stacks/perf_ring.h"

#include <time.h>

typedef struct {
    pid_t id;
    bool alive;
    jsi_perf_ring ring;
    timer_t timer;
    jsi_lock_watch lock;
} jsi_sampled_thread;

/* A zeroed one is ready. */
typedef struct {
    jsi_sample_source source;
    bool chosen, on, kernel_matters;
    jsi_perf_event trigger;
    double sample_cost_ns;
    JSI_ARRAY(jsi_sampled_thread) threads;
    size_t thread_count;
    uint64_t thread_links, next_census_ns, looked_at_ns, pause_ns, drained_at_ns;
    int main_syscall;
    uint64_t last_main_ns; /* of the main thread's newest sample */
    uint32_t last_main_path;

    /* What the drains have gathered. The caller empties them. */
    JSI_ARRAY(jsi_sample) samples;
    jsi_locks locks;
    uint64_t lost, taken; /* `taken` are those that interrupted a thread */
} jsi_sampling;

/* Finds out what the host allows, and what a sample costs. The first time takes a millisecond or more. */
void jsi_sampling_prepare(jsi_sampling *sampling, const char *trigger);

void jsi_sampling_start(jsi_sampling *sampling, uint64_t now_ns);
/* Returns when to drain next. A look at a sleeping thread stands for the time before it, so a window needs one at its
 * end. */
uint64_t jsi_sampling_drain(jsi_sampling *sampling, uint64_t now_ns, bool window_ends);
/* Drain once more afterwards. */
void jsi_sampling_stop(jsi_sampling *sampling);
/* Gives back rings and timers, until the next start. */
void jsi_sampling_release(jsi_sampling *sampling);
void jsi_sampling_free(jsi_sampling *sampling);

uint64_t jsi_sampling_period_ns(const jsi_sampling *sampling);

/* Notes whether the program spends its time in the kernel, for which the next preparing finds a source that sees it. */
void jsi_sampling_review(jsi_sampling *sampling, const jsi_epoch *epoch);

/* Where the main thread sleeps, or JSI_PATH_WHOLE if it is running. */
uint32_t jsi_sampling_sleeping_path(jsi_sampling *sampling);
