/* Books a thread's time, on that thread. At any moment it either works or waits, and each change ends a slice. */
#pragma once

#include "sampler/openmp/threads.h"

/* The slow halves of what follows. They keep errno. */
void jsi_omp_meter(jsi_omp_thread *thread, uint64_t length);
void jsi_omp_put_phase(jsi_omp_thread *thread, uint64_t now);
void jsi_omp_put_span(jsi_omp_thread *thread, jsi_omp_span span);
void jsi_omp_probe(jsi_omp_thread *thread);

JSI_INLINE uint64_t jsi_omp_now(jsi_omp_thread *thread) {
    JSI_ADD(thread->readings, 1);
    uint64_t now = jsi_ticks();
    return JSI_MAX(now, thread->since); /* the thread may have moved to a core whose counter is behind */
}

JSI_INLINE void jsi_omp_count(jsi_omp_tally *tally) { JSI_ADD(tally->count, JSI_LOAD(jsi_ticks_offset) >= 0); }

/* Ends the present slice. Call it before each change to the thread's region, task, wait, scopes or locks. */
JSI_INLINE void jsi_omp_book(jsi_omp_thread *thread, uint64_t now) {
    uint64_t length = jsi_minus_or_zero(jsi_measured_ticks(now), thread->measured);
    jsi_omp_tally *region = thread->region;
    if (JSI_UNLIKELY(JSI_LOAD(jsi_omp.in_window))) jsi_omp_put_phase(thread, now);
    JSI_STORE(thread->since, now);
    JSI_ADD(thread->measured, length);
    if (thread->wait) {
        JSI_ADD(thread->wait->wait, length);
        /* A worker hears of a region's end only when the next begins, so the helper works out its waiting. */
        if (region && region->flags & JSI_EDGE_LEADS) JSI_ADD(region->wait, length);
    } else {
        JSI_ADD(thread->worked, length);
        if (thread->task) JSI_ADD(thread->task->work, length);
        if (region) JSI_ADD(region->work, length);
    }
    if (JSI_UNLIKELY(thread->metering || thread->meterings < JSI_LOAD(thread->meterings_allowed)))
        jsi_omp_meter(thread, length);
}

/* An event from `began` to the end of the last slice. */
JSI_INLINE void jsi_omp_trace(jsi_omp_thread *thread, const jsi_omp_tally *tally, uint64_t began, bool waiting) {
    if (JSI_UNLIKELY(JSI_LOAD(jsi_omp.in_window)))
        jsi_omp_put_span(thread, (jsi_omp_span){began, thread->since, tally, waiting});
}
