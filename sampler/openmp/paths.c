#include "sampler/openmp/paths.h"

#include "sampler/calls/path_clock.h"
#include "sampler/core/process.h"

enum { LOCK_BITS = 8 };

/* The last passage through a lock. Locks that share a place lose their paths now and then. */
typedef struct {
    _Alignas(64) uint64_t lock;
    const jsi_omp_thread *holder; /* null once it has let go */
    uint64_t taken_at;
    jsi_omp_lengths lengths;
} passage;

static passage passages[1 << LOCK_BITS];
static jsi_omp_lengths before_recording;

static int64_t ticks_of(uint64_t ns) { return (int64_t)((double)ns / jsi_ns_per_tick()); }
static uint64_t ns_of(int64_t ticks) { return (uint64_t)((double)JSI_MAX(ticks, 0) * jsi_ns_per_tick()); }

static jsi_omp_lengths lengths_of(const jsi_omp_thread *thread, int64_t unbooked, uint64_t mpi_ns) {
    int64_t worked = (int64_t)JSI_LOAD(thread->worked) + unbooked;
    return (jsi_omp_lengths){worked + JSI_LOAD(thread->lift.useful) - ticks_of(mpi_ns),
                             worked + JSI_LOAD(thread->lift.with_mpi)};
}

/* From any thread, with the slice that goes on. */
static jsi_omp_lengths lengths_now(const jsi_omp_thread *thread, uint64_t mpi_ns) {
    uint64_t unbooked = jsi_minus_or_zero(jsi_measured_ticks(jsi_ticks()), JSI_LOAD(thread->measured));
    return lengths_of(thread, JSI_LOAD(thread->wait) ? 0 : (int64_t)unbooked, mpi_ns);
}

void jsi_omp_path_adopt(jsi_omp_thread *thread) {
    if (thread->number || thread->worked) return;
    int64_t so_far = ticks_of(jsi_measured_ns());
    JSI_STORE(thread->lift.useful, so_far);
    JSI_STORE(thread->lift.with_mpi, so_far);
}

static void raise_to(int64_t *place, int64_t value) {
    int64_t seen = JSI_LOAD(*place);
    while (seen < value && !__atomic_compare_exchange_n(place, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void jsi_omp_path_give(const jsi_omp_thread *thread, jsi_omp_lengths *meeting) {
    jsi_omp_lengths own = lengths_of(thread, 0, jsi_path_thread_mpi_ns());
    raise_to(&meeting->useful, own.useful);
    raise_to(&meeting->with_mpi, own.with_mpi);
}

void jsi_omp_path_take(jsi_omp_thread *thread, const jsi_omp_lengths *meeting) {
    jsi_omp_lengths own = lengths_of(thread, 0, jsi_path_thread_mpi_ns());
    jsi_omp_lengths longest = {JSI_LOAD(meeting->useful), JSI_LOAD(meeting->with_mpi)};
    JSI_ADD(thread->lift.useful, JSI_MAX(longest.useful - own.useful, 0));
    JSI_ADD(thread->lift.with_mpi, JSI_MAX(longest.with_mpi - own.with_mpi, 0));
}

static void store_lengths(passage *last, const jsi_omp_thread *thread) {
    jsi_omp_lengths own = lengths_of(thread, 0, jsi_path_thread_mpi_ns());
    JSI_STORE(last->lengths.useful, own.useful);
    JSI_STORE(last->lengths.with_mpi, own.with_mpi);
}

/* The runtime tells of a release only afterwards, so a thread that was waiting may get here first. The holder has then
 * worked until now. */
void jsi_omp_path_lock(jsi_omp_thread *thread, uint64_t lock) {
    passage *last = &passages[jsi_slot(lock, LOCK_BITS)];
    if (JSI_LOAD(last->lock) == lock) {
        jsi_omp_lengths handed = {JSI_LOAD(last->lengths.useful), JSI_LOAD(last->lengths.with_mpi)};
        uint64_t held = JSI_ACQUIRE(last->holder) ? jsi_minus_or_zero(thread->measured, JSI_LOAD(last->taken_at)) : 0;
        jsi_omp_path_take(thread, &(jsi_omp_lengths){handed.useful + (int64_t)held, handed.with_mpi + (int64_t)held});
    }
    JSI_STORE(last->lock, lock);
    JSI_STORE(last->holder, thread);
    JSI_STORE(last->taken_at, thread->measured);
    store_lengths(last, thread);
}

void jsi_omp_path_unlock(const jsi_omp_thread *thread, uint64_t lock) {
    passage *last = &passages[jsi_slot(lock, LOCK_BITS)];
    const jsi_omp_thread *holder = thread;
    if (JSI_LOAD(last->lock) == lock &&
        __atomic_compare_exchange_n(&last->holder, &holder, NULL, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
        store_lengths(last, thread);
}

static void in_recording(jsi_omp_lengths lengths, uint64_t ns[JSI_MEASURES]) {
    ns[JSI_USEFUL] = ns_of(lengths.useful - JSI_LOAD(before_recording.useful));
    ns[JSI_OUTSIDE_OPENMP] = ns_of(lengths.with_mpi - JSI_LOAD(before_recording.with_mpi));
}

static void measure(jsi_lengths *own) {
    if (jsi_omp_self) in_recording(lengths_now(jsi_omp_self, jsi_path_thread_mpi_ns()), own->ns);
}

void jsi_omp_path_begin(bool anew) {
    const jsi_omp_thread *first = JSI_ACQUIRE(jsi_omp.threads[0]);
    if (!jsi_self.settings.critical_path) return;
    if (anew && first) {
        jsi_omp_lengths so_far = lengths_now(first, 0);
        JSI_STORE(before_recording.useful, so_far.useful);
        JSI_STORE(before_recording.with_mpi, so_far.with_mpi);
    }
    JSI_STORE(jsi_omp.follows_path, true);
    jsi_measure_threads_with(measure);
}

void jsi_omp_path_summarise(jsi_buffer *out, uint64_t end_ns) {
    const jsi_omp_thread *first = JSI_ACQUIRE(jsi_omp.threads[0]);
    if (!JSI_LOAD(jsi_omp.follows_path) || !first || jsi_self.rank_count > 1 || jsi_path_has_begun()) return;
    jsi_path_clock clock = {.time_ns = end_ns, .own_ns[JSI_OUTSIDE_MPI] = jsi_measured_ns()};
    in_recording(lengths_now(first, 0), clock.own_ns);
    memcpy(clock.path_ns, clock.own_ns, sizeof clock.path_ns);
    jsi_write_path_clock(out, &clock);
}
