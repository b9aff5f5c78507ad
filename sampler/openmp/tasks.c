/* The callbacks for what threads do one by one: tasks, locks and critical sections. */
#include "sampler/openmp/callbacks.h"

/* A task's word has, above the address of its tally, the position of the wait in which it was suspended. */
enum { WAIT_SHIFT = 48 };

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

const jsi_omp_callback jsi_omp_task_callbacks[] = {
    {ompt_callback_task_create, task_is_made},     {ompt_callback_task_schedule, tasks_switch},
    {ompt_callback_mutex_acquire, asks_for_lock},  {ompt_callback_mutex_acquired, has_lock},
    {ompt_callback_mutex_released, releases_lock}, {0, NULL},
};
