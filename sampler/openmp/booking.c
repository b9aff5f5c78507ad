#include "sampler/openmp/booking.h"

#include "sampler/core/process.h"
#include "sampler/system/probe.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

/* With no budget, a thread whose ring is full waits this long for the helper. */
static const uint64_t PATIENCE_NS = JSI_S;

static void add_counts(jsi_omp_tally *tally, uint64_t length, const uint64_t *values) {
    if (!tally) return;
    for (size_t i = 0; i < jsi_counter_count(); i++) JSI_ADD(tally->counters[i], values[i]);
    JSI_ADD(tally->metered, length);
}

static void share_counts(jsi_omp_thread *thread, uint64_t length, const uint64_t *values) {
    if (thread->wait) {
        if (jsi_omp_is_wait(thread->wait->kind)) add_counts(thread->wait, length, values);
        return;
    }
    add_counts(thread->task, length, values);
    for (uint32_t i = 0; i < JSI_MIN(thread->depth, JSI_OMP_SCOPES); i++)
        add_counts(thread->scopes[i].tally, length, values);
    for (uint32_t i = 0; i < thread->lock_count; i++) add_counts(thread->locks[i].tally, length, values);
}

void jsi_omp_meter(jsi_omp_thread *thread, uint64_t length) {
    int saved_errno = errno;
    uint64_t values[JSI_MAX_COUNTERS], began = jsi_ticks();
    bool was_metering = thread->metering, read = was_metering ? jsi_thread_counters_stop(&thread->counters, values)
                                                              : jsi_thread_counters_start(&thread->counters);
    if (read && was_metering && length) share_counts(thread, length, values);
    JSI_ADD(thread->meterings, 1);
    thread->metering = read && thread->meterings < JSI_LOAD(thread->meterings_allowed);
    JSI_ADD(thread->meter_ticks, jsi_minus_or_zero(jsi_ticks(), began));
    errno = saved_errno;
}

void jsi_omp_put_phase(jsi_omp_thread *thread, uint64_t now) {
    if (now - thread->phases[(thread->phases_put - 1) % JSI_OMP_RING].ended < JSI_LOAD(jsi_omp.phase_ticks)) return;
    jsi_omp_phase *phase = &thread->phases[thread->phases_put % JSI_OMP_RING];
    bool has_region = thread->region && thread->region != &thread->spare;
    JSI_STORE(phase->ended, now);
    JSI_STORE(phase->region, (uint16_t)(has_region ? thread->region - thread->tallies + 1 : 0));
    JSI_STORE(phase->waiting, thread->wait != NULL);
    JSI_RELEASE(thread->phases_put, thread->phases_put + 1);
}

static uint64_t spans_waiting(const jsi_omp_thread *thread) {
    return thread->spans_put - JSI_ACQUIRE(thread->spans_taken);
}

/* The child of a fork has no helper to wait for, and a helper that has failed to come once is not waited for again. */
static void call_for_helper(jsi_omp_thread *thread) {
    int saved_errno = errno;
    jsi_ring_helper();
    bool waits = JSI_LOAD(thread->spans_allowed) == UINT64_MAX && !thread->spans_lost && getpid() == jsi_self.pid;
    uint64_t deadline_ns = jsi_now_ns() + PATIENCE_NS;
    while (waits && spans_waiting(thread) == JSI_OMP_RING && JSI_LOAD(jsi_omp.in_window) && jsi_now_ns() < deadline_ns)
        sched_yield();
    errno = saved_errno;
}

void jsi_omp_put_span(jsi_omp_thread *thread, jsi_omp_span span) {
    if (thread->spans_put >= JSI_LOAD(thread->spans_allowed) || !jsi_is_measuring()) return;
    uint64_t waiting = spans_waiting(thread);
    if (waiting == JSI_OMP_RING / 2 || (waiting == JSI_OMP_RING && !thread->spans_lost)) call_for_helper(thread);
    if (spans_waiting(thread) == JSI_OMP_RING) {
        JSI_ADD(thread->spans_lost, 1);
        return;
    }
    thread->spans[thread->spans_put % JSI_OMP_RING] = span;
    JSI_RELEASE(thread->spans_put, thread->spans_put + 1);
}

void jsi_omp_probe(jsi_omp_thread *thread) {
    JSI_STORE(thread->probe_wanted, false);
    JSI_STORE(thread->probe_ticks, jsi_probe_ticks());
}
