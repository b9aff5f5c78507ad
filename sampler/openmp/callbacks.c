/* The OMPT tool: turns the runtime's callbacks into slices of each thread's time. The runtime keeps a word for each
 * region and task, in which the thread that starts it leaves its tally for the threads that run it. */
#include "base/text.h"
#include "sampler/notes.h"
#include "sampler/openmp/booking.h"
#include "sampler/openmp/collector.h"
#include "sampler/openmp/paths.h"
#include "sampler/unwind/rules.h"

#include <errno.h>
#include <omp-tools.h>

/* OpenMP 5.1 renamed and split the barriers of 5.0, and headers have only one set or the other. */
enum { IMPLICIT_BARRIER = 2, RUNTIME_BARRIER = 4, WORKSHARE_BARRIER = 8, PARALLEL_BARRIER = 9 };
enum { MASKED_CALLBACK = 21, FIRST_SCHEDULED_LOOP = 10 };
/* A task's word has, above the address of its tally, the position of the wait in which it was suspended. */
enum { WAIT_SHIFT = 48 };

#define FRAME ((uintptr_t)__builtin_frame_address(0))

/* gcc's code calls one function for every barrier, which the runtime then reports as its own. */
static bool has_gnu_code;

JSI_INLINE jsi_omp_thread *this_thread(uint32_t wanted_number) {
    return JSI_LIKELY(jsi_omp_self) ? jsi_omp_self : jsi_omp_adopt(wanted_number);
}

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

static void give_path_at_barrier(jsi_omp_thread *thread) {
    const jsi_omp_scope *region = region_scope(thread);
    if (region) jsi_omp_path_give(thread, &region->tally->origin->barriers[region->barriers % 2]);
}

static void take_path_at_barrier(jsi_omp_thread *thread) {
    jsi_omp_scope *region = region_scope(thread);
    if (region) jsi_omp_path_take(thread, &region->tally->origin->barriers[region->barriers++ % 2]);
}

/* The tasks that the thread ran at a barrier belong to that barrier's step. */
JSI_INLINE void leave_barrier(jsi_omp_thread *thread) {
    if (thread->wait && thread->worked != thread->step_began) end_step(thread, thread->wait);
    end_wait(thread);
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
    begin_wait(thread, &thread->spare);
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
    } else {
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

/* ---- Tasks ---- */

static void task_is_made(ompt_data_t *parent, const ompt_frame_t *parent_frame, ompt_data_t *task, int flags,
                         int has_dependences, const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    (void)parent, (void)parent_frame, (void)has_dependences;
    task->ptr = thread && flags & ompt_task_explicit ? tally_at(thread, JSI_OMP_TASK, code, FRAME) : NULL;
}

static void resume_task(jsi_omp_thread *thread, ompt_data_t *task) {
    uint64_t position = task->value >> WAIT_SHIFT;
    task->value -= position << WAIT_SHIFT;
    jsi_omp_tally *origin = task->ptr;
    bool is_own = origin >= thread->tallies && origin < thread->tallies + JSI_OMP_TALLIES;
    thread->task =
        !origin || is_own ? origin : jsi_omp_find(thread, (jsi_omp_construct){JSI_OMP_TASK, .origin = origin});
    thread->task_began = thread->since;
    if (position) begin_wait(thread, position <= thread->tally_count ? &thread->tallies[position - 1] : &thread->spare);
}

static void tasks_switch(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
    jsi_omp_thread *thread = jsi_omp_self;
    /* Without a next task it is news of another task than the thread's, such as an event that was fulfilled. */
    if (!thread || !prior || !next) return;
    book_now(thread);
    if (thread->wait) {
        uint64_t position =
            thread->wait == &thread->spare ? UINT16_MAX : (uint64_t)(thread->wait - thread->tallies) + 1;
        prior->value |= position << WAIT_SHIFT;
        end_wait(thread);
    }
    if (thread->task) {
        jsi_omp_trace(thread, thread->task, thread->task_began, false);
        if (status != ompt_task_switch && status != ompt_task_yield) jsi_omp_count(thread->task);
    }
    resume_task(thread, next);
    if (follows_path() && thread->wait && jsi_omp_is_step(thread->wait->kind)) give_path_at_barrier(thread);
}

/* ---- Locks and critical sections ---- */

/* A test of a lock that fails is never heard of again, so the wait is booked only once the thread has the lock. */
static void asks_for_lock(ompt_mutex_t kind, unsigned hint, unsigned how, ompt_wait_id_t lock, const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    (void)kind, (void)hint, (void)how, (void)lock, (void)code;
    if (thread) JSI_STORE(thread->asked, jsi_omp_now(thread));
}

static void has_lock(ompt_mutex_t type, ompt_wait_id_t lock, const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    if (!thread || thread->wait) return;
    jsi_omp_kind kind = type == ompt_mutex_critical  ? JSI_OMP_CRITICAL
                        : type == ompt_mutex_atomic  ? JSI_OMP_ATOMIC
                        : type == ompt_mutex_ordered ? JSI_OMP_ORDERED
                                                     : JSI_OMP_LOCK;
    uint64_t now = jsi_omp_now(thread);
    jsi_omp_tally *tally = tally_at(thread, kind, code, FRAME);
    jsi_omp_book(thread, JSI_MIN(JSI_MAX(thread->asked, thread->since), now));
    JSI_STORE(thread->asked, 0);
    begin_wait(thread, tally);
    jsi_omp_book(thread, now);
    end_wait(thread);
    jsi_omp_count(tally);
    if (follows_path()) jsi_omp_path_lock(thread, lock);
    /* A lock that another thread releases would stay here for good. */
    if (thread->lock_count == JSI_OMP_LOCKS) thread->locks[0] = thread->locks[--thread->lock_count];
    thread->locks[thread->lock_count++] = scope_from_now(thread, tally, lock);
}

static void releases_lock(ompt_mutex_t kind, ompt_wait_id_t lock, const void *code) {
    jsi_omp_thread *thread = jsi_omp_self;
    (void)kind, (void)code;
    for (uint32_t i = thread ? thread->lock_count : 0; i-- > 0;) {
        if (thread->locks[i].identity != lock) continue;
        book_now(thread);
        if (follows_path()) jsi_omp_path_unlock(thread, lock);
        settle(thread, &thread->locks[i]);
        thread->locks[i] = thread->locks[--thread->lock_count];
        return;
    }
}

/* ---- The tool ---- */

static void thread_ends(ompt_data_t *data) {
    int saved_errno = errno;
    (void)data;
    if (jsi_omp_self) jsi_omp_release(jsi_omp_self);
    errno = saved_errno;
}

static int is_told(uint64_t command, uint64_t modifier, void *argument, const void *code) {
    enum { START = 1, PAUSE, FLUSH, END };
    enum { DONE, IGNORED };
    static bool ended;
    (void)modifier, (void)argument, (void)code;
    if (JSI_LOAD(ended) || (command != START && command != PAUSE && command != END)) return IGNORED;
    if (command == END) JSI_STORE(ended, true);
    jsi_set_measuring(command == START);
    return DONE;
}

/* A runtime that is linked into the program cannot be told from it. */
static int find_runtime(struct dl_phdr_info *module, size_t size, void *inside) {
    (void)size;
    if (!module->dlpi_name[0] || !jsi_module_holds(module, (uintptr_t)inside, 1)) return 0;
    jsi_omp.runtime_key = (uint32_t)jsi_hash_text(jsi_base_name(module->dlpi_name), 0);
    jsi_omp.runtime_low = module->dlpi_addr;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        jsi_omp.runtime_high = JSI_MAX(jsi_omp.runtime_high, module->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    return 1;
}

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    static const struct {
        int event;
        void *callback;
    } callbacks[] = {
        {ompt_callback_parallel_begin, parallel_begins},
        {ompt_callback_parallel_end, parallel_ends},
        {ompt_callback_implicit_task, implicit_task},
        {ompt_callback_sync_region_wait, waits},
        {ompt_callback_work, works},
        {MASKED_CALLBACK, masks},
        {ompt_callback_task_create, task_is_made},
        {ompt_callback_task_schedule, tasks_switch},
        {ompt_callback_mutex_acquire, asks_for_lock},
        {ompt_callback_mutex_acquired, has_lock},
        {ompt_callback_mutex_released, releases_lock},
        {ompt_callback_thread_end, thread_ends},
        {ompt_callback_control_tool, is_told},
    };
    (void)device, (void)data;
    ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
    if (!set) return 0;
    dl_iterate_phdr(find_runtime, (void *)look_up);
    for (size_t i = 0; i < JSI_COUNT(callbacks); i++)
        if (set((ompt_callbacks_t)callbacks[i].event, (ompt_callback_t)callbacks[i].callback) != ompt_set_always)
            jsi_take_note(0, "the OpenMP runtime does not report all constructs, so some waiting may count as work");
    jsi_omp_start_collecting();
    return 1;
}

static void finalize(ompt_data_t *data) { (void)data; }

/* For the preloaded library. */
JSI_EXPORT ompt_start_tool_result_t jsi_openmp_tool = {initialize, finalize, {0}};
