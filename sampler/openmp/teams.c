/* The callbacks for what a team does together: parallel regions, worksharing and barriers. */
#include "sampler/openmp/callbacks.h"

/* OpenMP 5.1 renamed and split the barriers of 5.0, and headers have only one set or the other. */
enum { IMPLICIT_BARRIER = 2, RUNTIME_BARRIER = 4, WORKSHARE_BARRIER = 8, PARALLEL_BARRIER = 9 };
enum { MASKED_CALLBACK = 21, FIRST_SCHEDULED_LOOP = 10 };

/* gcc's code calls one function for every barrier, which the runtime then reports as its own. */
static bool has_gnu_code;

JSI_INLINE jsi_omp_thread *this_thread(uint32_t wanted_number) {
    return JSI_LIKELY(jsi_omp_self) ? jsi_omp_self : jsi_omp_adopt(wanted_number);
}

/* ---- Parallel regions ---- */

JSI_INLINE void enter_region(jsi_omp_thread *thread, jsi_omp_tally *region, const void *code) {
    if (JSI_UNLIKELY(!region->join))
        region->join = jsi_omp_find(thread, (jsi_omp_construct){JSI_OMP_JOIN, .origin = region->origin});
    open_scope(thread, region, code);
    if (!thread->region) {
        JSI_RELEASE(thread->region, region);
        thread->step_began = thread->worked;
    }
    thread->task = thread->last_shared = NULL;
}

/* Cancelling a region, or gcc's `single`, leaves scopes open inside it. */
JSI_INLINE jsi_omp_scope *unwind_to_region(jsi_omp_thread *thread) {
    jsi_omp_scope *scope;
    while ((scope = innermost(thread)) && scope->tally->kind != JSI_OMP_PARALLEL && scope->tally != &thread->spare)
        close_scope(thread);
    return scope;
}

static void parallel_begins(ompt_data_t *task, const ompt_frame_t *task_frame, ompt_data_t *parallel,
                            unsigned team_size, int flags, const void *code) {
    jsi_omp_thread *thread = this_thread(0);
    (void)task, (void)task_frame;
    parallel->ptr = NULL;
    if (!thread || flags & ompt_parallel_league) return;
    if (JSI_UNLIKELY(flags & ompt_parallel_invoker_program && team_size > 1 && !JSI_LOAD(has_gnu_code)))
        JSI_STORE(has_gnu_code, true);
    uint32_t place = JSI_EDGE_LEADS | (thread->region ? 0 : JSI_EDGE_OUTERMOST);
    jsi_omp_tally *region = jsi_omp_find(
        thread, (jsi_omp_construct){JSI_OMP_PARALLEL, place, (uintptr_t)code, FRAME, team_size, NULL, NULL});
    parallel->ptr = region;
    book_now(thread);
    enter_region(thread, region, code);
    if (follows_path()) jsi_omp_path_give(thread, &region->fork);
    /* Waking the team is no work of the program's, and no construct's waiting but the region's. */
    if (team_size != 1) begin_wait(thread, &thread->spare);
}

static void parallel_ends(ompt_data_t *parallel, ompt_data_t *task, int flags, const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    (void)parallel, (void)task, (void)code;
    if (!thread || flags & ompt_parallel_league) return;
    book_now(thread);
    const jsi_omp_scope *scope = unwind_to_region(thread);
    /* A team of one has no barrier. */
    if (scope && !thread->wait) {
        jsi_omp_count(scope->tally->join);
        end_step(thread, scope->tally->join);
    }
    if (follows_path()) take_path_at_barrier(thread);
    leave_barrier(thread);
    close_scope(thread);
    if (!scope) return;
    if (scope->tally == thread->region) JSI_STORE(thread->region, NULL);
    thread->task = scope->task;
    thread->last_shared = NULL;
}

JSI_INLINE void worker_begins(jsi_omp_thread *thread, jsi_omp_tally *origin) {
    jsi_omp_tally *region =
        jsi_omp_find(thread, (jsi_omp_construct){JSI_OMP_PARALLEL, JSI_EDGE_OUTERMOST, .origin = origin});
    book_now(thread);
    leave_barrier(thread);
    thread->depth = 0;
    JSI_STORE(thread->region, NULL);
    enter_region(thread, region, NULL);
    if (follows_path()) jsi_omp_path_take(thread, &origin->fork);
}

static void implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task, unsigned team_size,
                          unsigned index, int flags) {
    (void)team_size;
    if (endpoint != ompt_scope_begin) return;
    bool initial = flags & ompt_task_initial;
    jsi_omp_thread *thread = this_thread(initial ? 0 : index);
    task->value = 0;
    if (!thread || initial || !parallel || !parallel->ptr) return;
    if (index) {
        worker_begins(thread, parallel->ptr);
    } else if (thread->wait) {
        book_now(thread);
        end_wait(thread);
    }
}

/* ---- Barriers, taskwait and taskgroup ---- */

JSI_INLINE bool is_join(jsi_omp_thread *thread, int kind, const void *code) {
    if (kind != IMPLICIT_BARRIER) return kind == PARALLEL_BARRIER;
    const jsi_omp_scope *region = region_scope(thread);
    return region && (!code || region->identity == (uintptr_t)code);
}

JSI_INLINE jsi_omp_tally *arrive_at_join(jsi_omp_thread *thread) {
    jsi_omp_scope *scope = unwind_to_region(thread);
    if (!scope) return &thread->spare;
    if (!(scope->tally->flags & JSI_EDGE_LEADS)) {
        jsi_omp_trace(thread, scope->tally, scope->began, false);
        scope->traced = true;
    }
    return scope->tally->join;
}

JSI_INLINE jsi_omp_tally *arrive_at_barrier(jsi_omp_thread *thread, int kind, const void *code, uintptr_t frame) {
    close_single(thread);
    bool implied = kind == IMPLICIT_BARRIER || kind == WORKSHARE_BARRIER ||
                   (kind == RUNTIME_BARRIER && (!code || !JSI_LOAD(has_gnu_code)));
    if (!implied) thread->last_shared = NULL;
    return tally_at(thread, thread->last_shared ? JSI_OMP_END_BARRIER : JSI_OMP_BARRIER, code, frame);
}

JSI_INLINE void wait_begins(jsi_omp_thread *thread, int kind, const void *code, uintptr_t frame) {
    jsi_omp_tally *tally;
    book_now(thread);
    if (kind == ompt_sync_region_taskwait || kind == ompt_sync_region_taskgroup) {
        tally = tally_at(thread, kind == ompt_sync_region_taskwait ? JSI_OMP_TASKWAIT : JSI_OMP_TASKGROUP, code, frame);
    } else {
        tally = is_join(thread, kind, code) ? arrive_at_join(thread) : arrive_at_barrier(thread, kind, code, frame);
        end_step(thread, tally);
        thread->wait_before = tally->wait;
        if (follows_path()) give_path_at_barrier(thread);
        if (JSI_UNLIKELY(JSI_LOAD(thread->probe_wanted))) jsi_omp_probe(thread);
    }
    jsi_omp_count(tally);
    begin_wait(thread, tally);
}

static void wait_ends(jsi_omp_thread *thread) {
    const jsi_omp_tally *tally = thread->wait;
    book_now(thread);
    if (tally->kind == JSI_OMP_END_BARRIER && thread->last_shared)
        JSI_ADD(thread->last_shared->wait, tally->wait - thread->wait_before);
    if (follows_path() && jsi_omp_is_step(tally->kind)) take_path_at_barrier(thread);
    if (jsi_omp_is_step(tally->kind))
        leave_barrier(thread);
    else
        end_wait(thread);
}

static void waits(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                  const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    (void)task;
    if (!thread || kind == ompt_sync_region_reduction) return;
    if (endpoint == ompt_scope_begin)
        wait_begins(thread, (int)kind, code, FRAME);
    else if (parallel && thread->wait && thread->wait->kind != JSI_OMP_JOIN) /* that lasts until the next callback */
        wait_ends(thread);
}

/* ---- Worksharing ---- */

static void enter_or_leave(jsi_omp_kind kind, ompt_scope_endpoint_t endpoint, const void *code, uintptr_t frame) {
    jsi_omp_thread *thread = jsi_omp_self;
    if (!thread) return;
    bool shared = kind != JSI_OMP_MASKED && kind != JSI_OMP_TASKLOOP;
    if (endpoint == ompt_scope_begin) {
        jsi_omp_tally *tally = tally_at(thread, kind, code, frame);
        book_now(thread);
        if (kind != JSI_OMP_TASKLOOP) close_single(thread);
        open_scope(thread, tally, code);
        if (shared) thread->last_shared = tally;
        return;
    }
    const jsi_omp_scope *scope = innermost(thread);
    book_now(thread);
    if (!scope || scope->tally->kind != JSI_OMP_PARALLEL) close_scope(thread);
}

static void works(ompt_work_t type, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                  uint64_t count, const void *code) {
    static const jsi_omp_kind kinds[FIRST_SCHEDULED_LOOP] = {[ompt_work_loop] = JSI_OMP_LOOP,
                                                             [ompt_work_sections] = JSI_OMP_SECTIONS,
                                                             [ompt_work_single_executor] = JSI_OMP_SINGLE,
                                                             [ompt_work_single_other] = JSI_OMP_SINGLE,
                                                             [ompt_work_workshare] = JSI_OMP_WORKSHARE,
                                                             [ompt_work_distribute] = JSI_OMP_LOOP,
                                                             [ompt_work_taskloop] = JSI_OMP_TASKLOOP};
    (void)parallel, (void)task, (void)count;
    jsi_omp_kind kind = (int)type < FIRST_SCHEDULED_LOOP ? kinds[type] : JSI_OMP_LOOP;
    if (kind != JSI_OMP_PARALLEL) enter_or_leave(kind, endpoint, code, FRAME);
}

static void masks(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task, const void *code) {
    (void)parallel, (void)task;
    enter_or_leave(JSI_OMP_MASKED, endpoint, code, FRAME);
}

const jsi_omp_callback jsi_omp_team_callbacks[] = {
    {ompt_callback_parallel_begin, parallel_begins},
    {ompt_callback_parallel_end, parallel_ends},
    {ompt_callback_implicit_task, implicit_task},
    {ompt_callback_sync_region_wait, waits},
    {ompt_callback_work, works},
    {MASKED_CALLBACK, masks},
    {0, NULL},
};
