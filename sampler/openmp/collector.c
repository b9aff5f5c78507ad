#include "sampler/openmp/collector.h"

#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/openmp/cores.h"
#include "sampler/openmp/paths.h"
#include "sampler/openmp/stacks.h"

#include <math.h>
#include <unistd.h>

/* What a slice costs, and an event on top of that, in readings of the clock. bench/openmp measures the first. */
static const double SLICE_READS = 1.5, EVENT_READS = 6;
/* The part of the budget for reading counters, and of a window's allowance where MPI calls have their share too. */
static const double METERING_SHARE = 0.2, SHARE_BESIDE_MPI = 0.5;
static const double FIRST_METERING_NS = 2000;
/* A ring of such phases outlasts the time for which a sample waits to be looked at. */
static const double SHORTEST_PHASE_NS = 4000;
/* Keeps the events of one drain well under a chunk. */
enum { MAX_DRAINED_BYTES = 256 << 10 };

typedef struct {
    uint64_t readings, naming_ticks, meter_ticks, meterings;
} costs;

static struct {
    uint64_t origin_ns; /* of the recording that `jsi_omp.recording` stands for */
    uint32_t recordings, next_drained;
    bool tracing, thinned;
    uint64_t allowed_spans;            /* of each thread, in this window */
    bool granted[JSI_MAX_OMP_THREADS]; /* which a thread that was just starting may have missed */
    jsi_omp_events batch;
    costs seen[JSI_MAX_OMP_THREADS];
} collector;

static uint64_t take(uint64_t total, uint64_t *seen) {
    uint64_t added = jsi_minus_or_zero(total, *seen);
    *seen += added;
    return added;
}

/* ---- Summaries ---- */

typedef struct {
    uint64_t count, work, wait;
} totals;

/* With the slice that goes on, so that a long region shows while it lasts and after a kill. */
static totals totals_of(const jsi_omp_thread *thread, const jsi_omp_tally *tally) {
    totals sum = {JSI_LOAD(tally->count), JSI_ACQUIRE(tally->work), JSI_ACQUIRE(tally->wait)};
    if (tally != JSI_ACQUIRE(thread->region)) return sum;
    uint64_t now = jsi_measured_ticks(jsi_ticks()), length = jsi_minus_or_zero(now, JSI_ACQUIRE(thread->measured));
    bool waiting = JSI_LOAD(thread->wait);
    /* It may be waiting for a lock, or have failed to get it. */
    if (!waiting && JSI_LOAD(thread->asked) > JSI_LOAD(thread->since)) return sum;
    *(waiting ? &sum.wait : &sum.work) += length;
    return sum;
}

static const jsi_omp_thread *owner_of(const jsi_omp_tally *tally) {
    JSI_EACH_OMP_THREAD (thread)
        if (tally >= thread->tallies && tally < thread->tallies + JSI_OMP_TALLIES) return thread;
    return NULL;
}

/* A worker waits for as much of a region as it does not work. */
static uint64_t wait_of_worker(const jsi_omp_tally *tally, totals own) {
    const jsi_omp_thread *leader = owner_of(tally->origin);
    if (!leader) return 0;
    totals led = totals_of(leader, tally->origin);
    double share = own.count + 1 >= led.count ? 1 : (double)own.count / (double)led.count;
    return jsi_minus_or_zero((uint64_t)(share * (double)(led.work + led.wait)), own.work);
}

static jsi_edge_sum take_tally(const jsi_omp_thread *thread, jsi_omp_tally *tally) {
    double tick_ns = jsi_ns_per_tick(), squares;
    totals now = totals_of(thread, tally);
    if (tally->kind == JSI_OMP_PARALLEL && tally->origin != tally) now.wait = wait_of_worker(tally, now);
    __atomic_load(&tally->squares, &squares, __ATOMIC_RELAXED);
    jsi_edge_sum sum = jsi_omp_edge(thread, tally->kind, jsi_omp_site(tally), take(now.count, &tally->seen.count),
                                    (double)take(now.work, &tally->seen.work) * tick_ns,
                                    (double)take(now.wait, &tally->seen.wait) * tick_ns);
    sum.flags |= tally->flags;
    sum.timed_squares = (squares - tally->seen.squares) * tick_ns * tick_ns;
    tally->seen.squares = squares;
    return sum;
}

/* Returns whether the thread did anything. */
static bool take_tallies(jsi_omp_thread *thread, jsi_epoch *epoch) {
    bool active = false;
    for (uint32_t i = 0, count = JSI_ACQUIRE(thread->tally_count); i < count; i++) {
        if (!jsi_omp_site(&thread->tallies[i])) continue;
        jsi_edge_sum sum = take_tally(thread, &thread->tallies[i]);
        if (!sum.count && sum.compute_ns + sum.call_ns == 0) continue;
        active |= JSI_TRY_PUSH(epoch->edges, sum);
    }
    return active;
}

static void allow_metering(jsi_omp_thread *thread, const costs *seen) {
    if (!jsi_counter_count()) return;
    double each_ns = seen->meterings > 1 ? (double)seen->meter_ticks * jsi_ns_per_tick() / (double)seen->meterings
                                         : FIRST_METERING_NS;
    double allowed = METERING_SHARE * jsi_self.settings.budget * JSI_EPOCH_NS / fmax(each_ns, 1);
    JSI_STORE(thread->meterings_allowed, allowed > 0 ? seen->meterings + 2 + (uint64_t)allowed : UINT64_MAX);
}

/* Threads pay side by side, so the rank pays what the worst of them does. */
static void take_costs(jsi_omp_thread *thread, double *counting_ns, double *chores_ns) {
    costs *seen = &collector.seen[thread->number];
    double slices_ns = (double)take(JSI_LOAD(thread->readings), &seen->readings) * SLICE_READS * jsi_self.clock_read_ns;
    uint64_t ticks = take(JSI_LOAD(thread->naming_ticks), &seen->naming_ticks) +
                     take(JSI_LOAD(thread->meter_ticks), &seen->meter_ticks);
    seen->meterings = JSI_LOAD(thread->meterings);
    *counting_ns = fmax(*counting_ns, slices_ns);
    *chores_ns = fmax(*chores_ns, (double)ticks * jsi_ns_per_tick());
    allow_metering(thread, seen);
}

static void trace(double allowance_ns);

static void close_epoch(jsi_epoch *epoch) {
    bool active[JSI_MAX_OMP_THREADS] = {0};
    double counting_ns = 0, chores_ns = 0;
    if (!collector.tracing) trace(0);
    JSI_EACH_OMP_THREAD (thread) {
        active[thread->number] = take_tallies(thread, epoch);
        take_costs(thread, &counting_ns, &chores_ns);
    }
    jsi_omp_watch_cores(active, epoch);
    epoch->flags |= JSI_EPOCH_OPENMP;
    epoch->metrics[JSI_COUNTING_NS] += (uint64_t)counting_ns;
    epoch->metrics[JSI_TOOL_NS] += (uint64_t)(counting_ns + chores_ns);
    if (JSI_TAKE(collector.thinned)) epoch->flags |= JSI_EPOCH_DETAIL_THINNED;
}

static void summarise_tally(jsi_buffer *out, jsi_omp_counters *sum, jsi_omp_tally *tally, bool consume) {
    uint64_t metered = JSI_LOAD(tally->metered);
    sum->site = jsi_omp_site(tally);
    if (metered == tally->seen.metered || (out && !sum->site)) return;
    sum->kind = tally->kind;
    sum->metered_ns = (uint64_t)((double)(metered - tally->seen.metered) * jsi_ns_per_tick());
    for (uint32_t i = 0; i < sum->counter_count; i++) {
        sum->values[i] = JSI_LOAD(tally->counters[i]) - tally->seen.counters[i];
        if (consume) tally->seen.counters[i] += sum->values[i];
    }
    if (consume) tally->seen.metered = metered;
    if (out) jsi_write_omp_counters(out, sum);
}

/* With no buffer it only forgets. */
static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    jsi_omp_counters sum = {.begin_ns = begin_ns, .end_ns = end_ns, .counter_count = (uint32_t)jsi_counter_count()};
    if (out) jsi_omp_path_summarise(out, end_ns);
    if (!sum.counter_count) return;
    JSI_EACH_OMP_THREAD (thread) {
        sum.thread = thread->number;
        for (uint32_t i = 0, count = JSI_ACQUIRE(thread->tally_count); i < count; i++)
            summarise_tally(out, &sum, &thread->tallies[i], consume);
    }
}

/* ---- Detail ---- */

static double event_ns(void) { return EVENT_READS * jsi_self.clock_read_ns; }

static void grant_spans(jsi_omp_thread *thread) {
    uint64_t allowed = collector.allowed_spans;
    if (!collector.tracing || collector.granted[thread->number]) return;
    collector.granted[thread->number] = true;
    JSI_STORE(thread->spans_allowed, allowed == UINT64_MAX ? allowed : JSI_ACQUIRE(thread->spans_put) + allowed);
}

static void trace(double allowance_ns) {
    bool stale = !collector.tracing && !JSI_LOAD(jsi_omp.in_window);
    double threads = fmax(JSI_ACQUIRE(jsi_omp.thread_limit), 1);
    double events = allowance_ns * (jsi_self.rank_count > 1 ? SHARE_BESIDE_MPI : 1) / event_ns() / threads;
    collector.tracing = allowance_ns > 0;
    collector.allowed_spans = isinf(events) ? UINT64_MAX : (uint64_t)events;
    memset(collector.granted, 0, sizeof collector.granted);
    JSI_STORE(jsi_omp.first_spans, collector.allowed_spans);
    JSI_EACH_OMP_THREAD (thread) {
        if (stale) JSI_RELEASE(thread->spans_taken, JSI_ACQUIRE(thread->spans_put));
        grant_spans(thread);
    }
    JSI_STORE(jsi_omp.in_window, collector.tracing);
}

static size_t drain_thread(jsi_omp_thread *thread, jsi_buffer *out) {
    jsi_omp_events *batch = &collector.batch;
    uint64_t put = JSI_ACQUIRE(thread->spans_put);
    grant_spans(thread);
    batch->thread = thread->number;
    batch->events.count = 0;
    for (uint64_t at = thread->spans_taken; at < put; at++) {
        const jsi_omp_span *span = &thread->spans[at % JSI_OMP_RING];
        jsi_omp_event event = {jsi_time_of_ticks(span->began), jsi_time_of_ticks(span->ended),
                               jsi_omp_site(span->tally), span->tally->kind, span->waiting};
        if (event.site && !JSI_TRY_PUSH(batch->events, event)) out->failed = true;
    }
    collector.thinned |= put > thread->spans_taken && put >= JSI_LOAD(thread->spans_allowed);
    JSI_RELEASE(thread->spans_taken, put);
    if (JSI_LOAD(thread->spans_lost)) jsi_take_note(0, "some OpenMP events were dropped for lack of room");
    if (batch->events.count) jsi_write_omp_events(out, batch);
    return batch->events.count;
}

/* Threads take turns to be first, since there may not be room for all. */
static double drain(jsi_buffer *out) {
    size_t events = 0;
    uint32_t limit = JSI_ACQUIRE(jsi_omp.thread_limit), done = 0;
    for (; done < limit && out->count < MAX_DRAINED_BYTES; done++) {
        jsi_omp_thread *thread = JSI_ACQUIRE(jsi_omp.threads[collector.next_drained++ % limit]);
        if (thread) events += drain_thread(thread, out);
    }
    if (done < limit) jsi_ring_helper();
    return (double)events * event_ns() / 2; /* the other half is the helper's, which it measures */
}

/* ---- Recordings ---- */

static void take_up_recording(void) {
    collector.origin_ns = jsi_self.origin_ns;
    JSI_STORE(jsi_omp.phase_ticks, (uint64_t)(SHORTEST_PHASE_NS / jsi_ns_per_tick()));
    JSI_RELEASE(jsi_omp.recording, ++collector.recordings);
}

/* A recording that was under way when the runtime started has been counting since then. */
static void begin(void) {
    jsi_omp_forget_cores();
    if (collector.origin_ns == jsi_self.origin_ns) return;
    JSI_EACH_OMP_THREAD (thread) {
        double unused = 0;
        for (uint32_t i = 0, count = JSI_ACQUIRE(thread->tally_count); i < count; i++)
            take_tally(thread, &thread->tallies[i]);
        take_costs(thread, &unused, &unused);
    }
    summarise(NULL, 0, 0, true);
    collector.tracing = false;
    JSI_STORE(jsi_omp.in_window, false);
    trace(0);
    jsi_omp_path_begin(true);
    take_up_recording();
}

static void end(void) { JSI_STORE(jsi_omp.in_window, false); }

void jsi_omp_start_collecting(void) {
    static const jsi_extension extension = {.begin = begin,
                                            .close_epoch = close_epoch,
                                            .summarise = summarise,
                                            .trace = trace,
                                            .drain = drain,
                                            .revise_sample = jsi_omp_revise_sample,
                                            .end = end};
    jsi_clock_choose();
    if (jsi_self.pid == getpid()) {
        jsi_omp_path_begin(false);
        take_up_recording();
        /* The helper takes a moment to say whether a window is open. */
        jsi_omp.first_spans = jsi_self.settings.budget > 0 ? JSI_OMP_RING / 2 : UINT64_MAX;
        jsi_omp.in_window = true;
    }
    jsi_add_extension(&extension);
}
