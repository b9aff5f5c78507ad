#include "sampler/calls/tally.h"

#include "sampler/core/process.h"

#include <math.h>

/* What a wrapper costs, in readings of the clock. bench/overhead/percall.c measures it. */
static const double COUNTING_READS = 0.75, POLLING_READS = 0.4, TIMING_READS = 2;
/* A change to untimed intervals and back goes through the slow paths, by branches that are not foreseen. The same
 * program shows it as the growth of a call's cost with the budget. */
static const double CHANGE_READS = 8;
/* A thread that sleeps between its polls uses less of a core than this. */
static const double ASLEEP_SHARE = 0.2;
static const float FADE = 0.7F;
static const uint32_t LONGEST_STRIDE = 1 << 16;
/* In an epoch, where passes allow, and at most twice as many. With one, the probe explains half of a core's changes. */
static const uint64_t MIN_PROBES = 5;

/* One half of an edge over the epoch. */
typedef struct {
    uint64_t timed;
    double timed_ns, least_ns;
} half;

static half take_half(jsi_timing *timing, jsi_timing_seen *seen, double ns_per_tick) {
    jsi_timing_seen now = {JSI_LOAD(timing->count),
                           JSI_LOAD(timing->ticks),
                           JSI_LOAD(timing->long_count),
                           JSI_LOAD(timing->long_ticks),
                           JSI_LOAD(timing->pinged),
                           seen->short_ticks,
                           0};
    uint64_t timed = now.count - seen->count, ticks = now.ticks - seen->ticks, least = JSI_LOAD(timing->least);
    uint64_t short_count = jsi_minus_or_zero(timed, now.long_count - seen->long_count);
    if (short_count)
        now.short_ticks = (float)jsi_minus_or_zero(ticks, now.long_ticks - seen->long_ticks) / (float)short_count;
    now.recent_pings = FADE * seen->recent_pings + (float)(now.pinged - seen->pinged);
    *seen = now;
    JSI_STORE(timing->least, UINT64_MAX);
    least = timed ? JSI_MIN(least, ticks / timed) : 0;
    return (half){timed, (double)ticks * ns_per_tick, (double)least * ns_per_tick};
}

static double short_estimate_ns(const jsi_timing_seen *seen, uint64_t untimed) {
    return (double)untimed * fmax(seen->short_ticks * jsi_ns_per_tick(), 1);
}

static void expect_untimed(jsi_thread_seen *thread, const jsi_timing_seen *seen, uint64_t untimed) {
    thread->short_ns += short_estimate_ns(seen, untimed);
    if (untimed) thread->ping += seen->recent_pings;
}

/* A thread's untimed time is known exactly. Short intervals get what their samples suggest, and the rest goes where
 * pings found long ones; without any, all grow alike. */
static double untimed_ns(const jsi_thread_seen *thread, const jsi_timing_seen *seen, uint64_t untimed) {
    const double min_pings = 0.05;
    if (!untimed) return 0;
    double estimate_ns = short_estimate_ns(seen, untimed);
    if (thread->spare_ns > 0 && thread->ping > min_pings)
        return estimate_ns + thread->spare_ns * seen->recent_pings / thread->ping;
    return estimate_ns * (1 + thread->spare_ns / thread->short_ns);
}

/* Until the estimates are made, `least_call_ns` and `call_ns` describe the timed calls, and this array counts them. */
typedef struct {
    uint64_t timed_calls[JSI_MAX_EDGES];
    double cost_reads, counting_reads;
} workspace;

static void take_edge(jsi_tally *tally, size_t index, jsi_epoch *epoch, workspace *work) {
    jsi_edge *edge = jsi_edge_at(index);
    jsi_edge_seen *seen = &tally->edges.items[index];
    uint64_t count = JSI_ACQUIRE(edge->count) - seen->count;
    if (!count || edge->thread->number >= tally->threads.count || !JSI_RESERVE(epoch->edges, epoch->edges.count + 1) ||
        !JSI_TRY_PUSH(tally->active, (uint16_t)index))
        return;
    double tick_ns = jsi_ns_per_tick(), long_squares;
    __atomic_load(&edge->long_squares, &long_squares, __ATOMIC_RELAXED);
    uint64_t short_squares = JSI_LOAD(edge->short_squares);
    double squares = long_squares - seen->long_squares + (double)(short_squares - seen->short_squares);
    half call = take_half(&edge->call, &seen->call, tick_ns),
         compute = take_half(&edge->compute, &seen->compute, tick_ns);
    jsi_edge_sum sum = {.from = edge->from,
                        .site = edge->places[0].site,
                        .flags = edge->after_failed_poll ? JSI_EDGE_AFTER_FAILED_POLL : 0,
                        .count = count,
                        .bytes = JSI_LOAD(edge->bytes) - seen->bytes,
                        .call_ns = call.timed_ns,
                        .compute_ns = compute.timed_ns,
                        .timed = JSI_MIN(compute.timed, count),
                        .timed_ns = compute.timed_ns,
                        .timed_squares = squares * tick_ns * tick_ns,
                        .least_compute_ns = compute.least_ns,
                        .least_call_ns = call.least_ns};
    seen->count += count;
    seen->bytes += sum.bytes;
    seen->short_squares = short_squares;
    seen->long_squares = long_squares;
    work->timed_calls[epoch->edges.count] = JSI_MIN(call.timed, count);
    epoch->edges.items[epoch->edges.count++] = sum;

    jsi_thread_seen *thread = &tally->threads.items[edge->thread->number];
    expect_untimed(thread, &seen->call, jsi_minus_or_zero(count, call.timed));
    expect_untimed(thread, &seen->compute, count - sum.timed);
    thread->passes += count;
    thread->progressed |= !edge->polls_again;
    work->counting_reads += (edge->polls_again ? POLLING_READS : COUNTING_READS) * (double)count;
    work->cost_reads += TIMING_READS * (double)JSI_MAX(call.timed, compute.timed);
}

static bool is_waiting(const jsi_edge *edge, const jsi_edge_seen *seen, const jsi_edge_sum *sum,
                       const jsi_epoch *epoch) {
    if (!edge->polls_again) return false;
    /* The usual gap is not lengthened by the odd preemption, as the mean is. */
    bool mostly_short = seen->compute.long_count < seen->compute.count / 8 && seen->compute.short_ticks > 0;
    double gap_ns = mostly_short ? seen->compute.short_ticks * jsi_ns_per_tick() : sum->compute_ns / (double)sum->count;
    double awake_ns = (double)epoch->metrics[JSI_MAIN_CPU_NS];
    bool asleep = (pid_t)JSI_LOAD(edge->thread->id) == jsi_self.main_thread &&
                  2 * epoch->metrics[JSI_SLEEPS] >= sum->count &&
                  awake_ns < ASLEEP_SHARE * fmin(sum->compute_ns, (double)(epoch->end_ns - epoch->begin_ns));
    return gap_ns < JSI_IDLE_GAP_NS || asleep;
}

static void estimate_edge(jsi_tally *tally, size_t position, jsi_epoch *epoch, const workspace *work) {
    jsi_edge *edge = jsi_edge_at(tally->active.items[position]);
    const jsi_edge_seen *seen = &tally->edges.items[tally->active.items[position]];
    jsi_thread_seen *thread = &tally->threads.items[edge->thread->number];
    jsi_edge_sum *sum = &epoch->edges.items[position];
    uint64_t untimed_calls = sum->count - work->timed_calls[position];
    sum->call_ns += untimed_ns(thread, &seen->call, untimed_calls);
    sum->compute_ns += untimed_ns(thread, &seen->compute, sum->count - sum->timed);
    if (!work->timed_calls[position]) sum->least_call_ns = sum->call_ns / (double)sum->count;
    /* A pass that ends while its edge is being read has its time in one epoch and its count in the next. */
    if (untimed_calls && JSI_LOAD(edge->stride) && !edge->polls_again) epoch->flags |= JSI_EPOCH_TIMING_THINNED;
    bool waiting = is_waiting(edge, seen, sum, epoch);
    JSI_STORE(edge->waits, waiting);
    if (waiting) sum->flags |= JSI_EDGE_WAITING;
    thread->finished_mpi_ns += sum->call_ns + (waiting ? sum->compute_ns : 0);
    *(waiting ? &thread->waiting_ns : &thread->busy_ns) += sum->call_ns + sum->compute_ns;
}

static void take_spills(jsi_tally *tally, jsi_epoch *epoch, workspace *work) {
    jsi_spill *spills = jsi_spills();
    for (size_t i = 0; spills && i < JSI_MAX_FUNCTIONS; i++) {
        if (!JSI_LOAD(spills[i].count) || !JSI_RESERVE(epoch->edges, epoch->edges.count + 1)) continue;
        jsi_edge_sum sum = {.site = JSI_ACQUIRE(spills[i].site), .count = JSI_TAKE(spills[i].count)};
        sum.bytes = JSI_TAKE(spills[i].bytes);
        sum.call_ns = (double)JSI_TAKE(spills[i].call_ticks) * jsi_ns_per_tick();
        sum.compute_ns = (double)JSI_TAKE(spills[i].compute_ticks) * jsi_ns_per_tick();
        epoch->edges.items[epoch->edges.count++] = sum;
        tally->progressed |= jsi_site_by_id(sum.site)->kind != JSI_CALL_POLL;
        work->counting_reads += 2 * TIMING_READS * (double)sum.count;
    }
}

/* The most passes that any one edge may time, so that all edges together stay within `allowed`. */
static double fair_share(const jsi_epoch *epoch, size_t count, double allowed) {
    const int rounds = 8;
    double share = allowed / (double)JSI_MAX(count, 1);
    for (int round = 0; round < rounds && isfinite(share); round++) {
        double spare = allowed, crowded = 0;
        for (size_t i = 0; i < count; i++) {
            double passes = (double)epoch->edges.items[i].count;
            if (passes > share)
                crowded++;
            else
                spare -= passes;
        }
        share = crowded > 0 ? spare / crowded : INFINITY;
    }
    return share;
}

/* What it would cost to thin nothing but repeated polls. Each loop of those makes a change. */
static double reads_to_time_all(const jsi_tally *tally, const jsi_epoch *epoch, double most_polls) {
    double reads = 0;
    for (size_t i = 0; i < tally->active.count; i++) {
        const jsi_edge_sum *sum = &epoch->edges.items[i];
        double passes = (double)sum->count;
        if (jsi_edge_at(tally->active.items[i])->polls_again) passes = fmin(passes, most_polls);
        reads += passes * (TIMING_READS + (jsi_site_by_id(sum->site)->kind == JSI_CALL_POLL ? CHANGE_READS : 0));
    }
    return reads;
}

/* Once any edge is thinned, a timed pass of any other is likely to lie between untimed ones too. */
static void set_strides(jsi_tally *tally, const jsi_budget *budget, const jsi_epoch *epoch) {
    double length_ns = (double)JSI_MAX(epoch->end_ns - epoch->begin_ns, JSI_EPOCH_NS / 10);
    double most_polls = JSI_MAX_TIMED_POLLS * length_ns / JSI_EPOCH_NS;
    double allowed_reads = jsi_budget_timing_ns(budget, length_ns) / jsi_self.clock_read_ns;
    double share = reads_to_time_all(tally, epoch, most_polls) <= allowed_reads
                       ? INFINITY
                       : fair_share(epoch, tally->active.count, allowed_reads / (TIMING_READS + CHANGE_READS));
    tally->thinning = false;
    for (size_t i = 0; i < tally->active.count; i++) {
        jsi_edge *edge = jsi_edge_at(tally->active.items[i]);
        double most = edge->polls_again ? fmin(share, most_polls) : share;
        uint32_t stride = (uint32_t)fmin((double)epoch->edges.items[i].count / fmax(most, 1), LONGEST_STRIDE);
        if (stride < JSI_LOAD(edge->stride) / 2 || !stride) JSI_STORE(edge->untimed_until, 0);
        if (stride) JSI_STORE(edge->timed_until, 0);
        JSI_STORE(edge->stride, stride);
        tally->thinning |= stride > 0;
    }
}

uint64_t jsi_interval_began_ns(const jsi_thread *thread, uint64_t now_ns) {
    uint64_t began = JSI_LOAD(thread->stamp);
    /* An untimed run is one interval only if it has outlasted a ping. */
    if (!began && JSI_LOAD(thread->ping)) began = JSI_LOAD(thread->untimed_since);
    return began ? JSI_MIN(jsi_time_of_ticks(began), now_ns) : now_ns;
}

static void close_thread(jsi_tally *tally, jsi_thread *thread, jsi_epoch *epoch) {
    jsi_thread_seen *seen = &tally->threads.items[thread->number];
    uint64_t tool_ticks = JSI_LOAD(thread->tool_ticks);
    epoch->metrics[JSI_TOOL_NS] += (uint64_t)((double)(tool_ticks - seen->tool_ticks) * jsi_ns_per_tick());
    seen->tool_ticks = tool_ticks;
    uint64_t runs = JSI_LOAD(thread->untimed_runs) - seen->untimed_runs;
    epoch->metrics[JSI_TOOL_NS] += (uint64_t)((double)runs * CHANGE_READS * jsi_self.clock_read_ns);
    seen->untimed_runs += runs;
    if (!tally->thinning) JSI_STORE(thread->wants_pings, false);
    if (seen->passes) seen->polling = seen->waiting_ns > seen->busy_ns;
    tally->progressed |= seen->progressed;

    double mpi_ns = seen->finished_mpi_ns + (double)JSI_LOAD(thread->spilled_ticks) * jsi_ns_per_tick();
    const jsi_place *place = JSI_ACQUIRE(thread->place);
    if (place->kind == JSI_IN_CALL && JSI_LOAD(place->site))
        mpi_ns += (double)(epoch->end_ns - jsi_interval_began_ns(thread, epoch->end_ns));
    double added_ns = jsi_clamp(mpi_ns - seen->reported_mpi_ns, 0, (double)(epoch->end_ns - epoch->begin_ns));
    seen->reported_mpi_ns += added_ns;
    epoch->metrics[JSI_MPI_NS] = JSI_MAX(epoch->metrics[JSI_MPI_NS], (uint64_t)added_ns);
}

/* A core flickers between fast and slow, so probes are spread over the epoch, on the passes of the edge that fills most
 * of it. Their number is bounded even if the passes come quicker than they did. */
static void spread_probes(const jsi_tally *tally, const jsi_thread *thread, const jsi_epoch *epoch) {
    jsi_edge *best = NULL;
    uint64_t passes = 0;
    double best_merit = 0;
    for (size_t i = 0; i < tally->active.count; i++) {
        const jsi_edge_sum *sum = &epoch->edges.items[i];
        jsi_edge *edge = jsi_edge_at(tally->active.items[i]);
        double merit = (sum->compute_ns + sum->call_ns) * (double)JSI_MIN(sum->count, MIN_PROBES);
        if (edge->thread != thread || merit <= best_merit) continue;
        best = edge;
        passes = sum->count;
        best_merit = merit;
    }
    if (!best) return;
    uint64_t every = 1;
    while (2 * every * MIN_PROBES <= passes) every *= 2;
    JSI_STORE(best->probe_every, every);
    JSI_RELEASE(best->probe_until, JSI_LOAD(best->count) + 2 * every * MIN_PROBES);
    JSI_STORE(best->chores_at, 0);
    JSI_STORE(best->timed_until, 0);
}

/* The probe must run on the core that does the work, so it falls to the busiest caller. */
static void ask_for_probes(const jsi_tally *tally, jsi_thread *first, const jsi_epoch *epoch) {
    jsi_thread *busiest = first;
    for (jsi_thread *thread = first; thread; thread = thread->next)
        if (tally->threads.items[thread->number].busy_ns >= tally->threads.items[busiest->number].busy_ns)
            busiest = thread;
    JSI_STORE(busiest->probe_wanted, true);
    spread_probes(tally, busiest, epoch);
}

void jsi_tally_close(jsi_tally *tally, const jsi_budget *budget, jsi_epoch *epoch) {
    static workspace work;
    size_t edge_count = jsi_edge_count();
    jsi_thread *first = jsi_first_thread();
    tally->progressed = false;
    if (!first || !JSI_RESERVE(tally->edges, edge_count) || !JSI_RESERVE(tally->threads, first->number + 1)) return;
    tally->threads.count = first->number + 1;
    tally->active.count = 0;
    work.cost_reads = work.counting_reads = 0;
    JSI_EACH (seen, tally->threads) memset(&seen->short_ns, 0, sizeof *seen - offsetof(jsi_thread_seen, short_ns));

    for (size_t i = 0; i < edge_count; i++) take_edge(tally, i, epoch, &work);
    for (jsi_thread *thread = first; thread; thread = thread->next) {
        jsi_thread_seen *seen = &tally->threads.items[thread->number];
        /* With no pass to give it to, the time waits for the next epoch. */
        if (seen->short_ns == 0) continue;
        uint64_t ticks = JSI_LOAD(thread->untimed_ticks);
        seen->spare_ns = (double)(ticks - seen->untimed_ticks) * jsi_ns_per_tick() - seen->short_ns;
        seen->untimed_ticks = ticks;
    }
    for (size_t i = 0; i < tally->active.count; i++) estimate_edge(tally, i, epoch, &work);
    set_strides(tally, budget, epoch);
    take_spills(tally, epoch, &work);
    for (jsi_thread *thread = first; thread; thread = thread->next) close_thread(tally, thread, epoch);
    ask_for_probes(tally, first, epoch);
    epoch->metrics[JSI_COUNTING_NS] = (uint64_t)(work.counting_reads * jsi_self.clock_read_ns);
    epoch->metrics[JSI_TOOL_NS] += (uint64_t)((work.counting_reads + work.cost_reads) * jsi_self.clock_read_ns);
}

void jsi_ping_threads(jsi_tally *tally) {
    JSI_EACH_THREAD(thread) {
        tally->thinning |= JSI_LOAD(thread->wants_pings);
        bool needed = !JSI_LOAD(thread->stamp) || JSI_LOAD(thread->probe_wanted);
        if (needed && !JSI_LOAD(thread->ping)) JSI_STORE(thread->ping, jsi_ticks());
    }
}

void jsi_tally_free(jsi_tally *tally) {
    free(tally->edges.items);
    free(tally->threads.items);
    free(tally->active.items);
    *tally = (jsi_tally){0};
}
