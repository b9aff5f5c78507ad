/* What the OMPT callbacks share. They turn the runtime's events into slices of each thread's time. The runtime keeps a
 * word for each region and task, in which the thread that starts it leaves its tally for the threads that run it. */
#pragma once

#include "sampler/openmp/booking.h"
#include "sampler/openmp/paths.h"

#include <omp-tools.h>

typedef struct {
    int event;
    void *callback;
} jsi_omp_callback;

/* Each list ends with a null callback. */
extern const jsi_omp_callback jsi_omp_team_callbacks[], jsi_omp_task_callbacks[];

#define FRAME ((uintptr_t)__builtin_frame_address(0))

/* Where the runtime gives no address in the program, only the stack tells one construct from another. */
JSI_INLINE jsi_omp_tally *tally_at(jsi_omp_thread *thread, jsi_omp_kind kind, const void *code, uintptr_t frame) {
    uintptr_t address = (uintptr_t)code;
    if (JSI_UNLIKELY(!address || (address >= jsi_omp.runtime_low && address < jsi_omp.runtime_high)))
        return jsi_omp_find(thread, (jsi_omp_construct){kind, .frame = frame, .within = thread->region});
    return jsi_omp_find(thread, (jsi_omp_construct){kind, .code = address});
}

JSI_INLINE void book_now(jsi_omp_thread *thread) { jsi_omp_book(thread, jsi_omp_now(thread)); }

/* ---- Scopes ---- */

JSI_INLINE jsi_omp_scope *innermost(jsi_omp_thread *thread) {
    return thread->depth - 1 < JSI_OMP_SCOPES ? &thread->scopes[thread->depth - 1] : NULL;
}

JSI_INLINE jsi_omp_scope scope_from_now(const jsi_omp_thread *thread, jsi_omp_tally *tally, uintptr_t identity) {
    return (jsi_omp_scope){tally, thread->since, thread->measured, thread->worked, thread->task, identity, false, 0};
}

JSI_INLINE void open_scope(jsi_omp_thread *thread, jsi_omp_tally *tally, const void *code) {
    jsi_omp_count(tally);
    if (thread->depth < JSI_OMP_SCOPES) thread->scopes[thread->depth] = scope_from_now(thread, tally, (uintptr_t)code);
    thread->depth++;
}

JSI_INLINE void settle(jsi_omp_thread *thread, const jsi_omp_scope *scope) {
    if (scope->tally != thread->region) {
        uint64_t work = thread->worked - scope->worked;
        JSI_ADD(scope->tally->work, work);
        JSI_ADD(scope->tally->wait, thread->measured - scope->measured - work);
    }
    if (!scope->traced) jsi_omp_trace(thread, scope->tally, scope->began, false);
}

JSI_INLINE void close_scope(jsi_omp_thread *thread) {
    const jsi_omp_scope *scope = innermost(thread);
    if (scope) settle(thread, scope);
    thread->depth -= thread->depth > 0;
}

/* The innermost parallel region, or null. */
JSI_INLINE jsi_omp_scope *region_scope(jsi_omp_thread *thread) {
    for (uint32_t i = JSI_MIN(thread->depth, JSI_OMP_SCOPES); i-- > 0;)
        if (thread->scopes[i].tally->kind == JSI_OMP_PARALLEL || thread->scopes[i].tally == &thread->spare)
            return &thread->scopes[i];
    return NULL;
}

/* The runtime never reports the end of a `single` in gcc's code, so it lasts until the thread meets something else. */
JSI_INLINE void close_single(jsi_omp_thread *thread) {
    const jsi_omp_scope *scope = innermost(thread);
    if (scope && scope->tally->kind == JSI_OMP_SINGLE) close_scope(thread);
}

/* ---- Waiting ---- */

JSI_INLINE void begin_wait(jsi_omp_thread *thread, jsi_omp_tally *tally) {
    JSI_STORE(thread->wait, tally);
    thread->wait_began = thread->since;
}

JSI_INLINE void end_wait(jsi_omp_thread *thread) {
    if (thread->wait && thread->wait != &thread->spare) jsi_omp_trace(thread, thread->wait, thread->wait_began, true);
    JSI_STORE(thread->wait, NULL);
}

/* Gives a barrier the work since the last one. */
JSI_INLINE void end_step(jsi_omp_thread *thread, jsi_omp_tally *barrier) {
    uint64_t work = thread->worked - thread->step_began;
    double squares = barrier->squares + (double)(int64_t)work * (double)(int64_t)work;
    thread->step_began = thread->worked;
    __atomic_store(&barrier->squares, &squares, __ATOMIC_RELAXED);
    JSI_ADD(barrier->work, work);
}

JSI_INLINE bool follows_path(void) { return JSI_UNLIKELY(JSI_LOAD(jsi_omp.follows_path)); }

static inline void give_path_at_barrier(jsi_omp_thread *thread) {
    const jsi_omp_scope *region = region_scope(thread);
    if (region) jsi_omp_path_give(thread, &region->tally->origin->barriers[region->barriers % 2]);
}

static inline void take_path_at_barrier(jsi_omp_thread *thread) {
    jsi_omp_scope *region = region_scope(thread);
    if (region) jsi_omp_path_take(thread, &region->tally->origin->barriers[region->barriers++ % 2]);
}

/* The tasks that the thread ran at a barrier belong to that barrier's step. */
JSI_INLINE void leave_barrier(jsi_omp_thread *thread) {
    if (thread->wait && thread->worked != thread->step_began) end_step(thread, thread->wait);
    end_wait(thread);
}
