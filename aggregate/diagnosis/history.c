#include "aggregate/diagnosis/history.h"

#include "base/text.h"
#include "format/epochs.h"

/* The kernel books delay this many epochs late at most. The recorder looks for competitors as an epoch ends. */
enum { MAX_BOOKING_LAG = 4, PROBES_AROUND = 2, SIGHTING_LAG_NS = 2 * JSI_EPOCH_NS };

static double amount(const jsi_epoch *epoch, jsi_metric metric) {
    return jsi_observed(epoch, metric) ? (double)(int64_t)epoch->metrics[metric] : 0;
}

static jsi_metric instruction_metric(jsi_stream *stream) {
    for (unsigned i = 0; i < JSI_MAX_COUNTERS; i++) {
        char key[] = JSI_KEY_COUNTER "0";
        key[sizeof key - 2] = (char)('0' + i);
        const char *name = jsi_stream_attribute(stream, key);
        if (!name) break;
        if (jsi_is_word(name, "PAPI_TOT_INS") || jsi_is_word(name, "perf::INSTRUCTIONS")) return JSI_FIRST_COUNTER + i;
    }
    return JSI_METRICS;
}

static jsi_interval metrics_of(const jsi_epoch *epoch, jsi_metric instructions) {
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns), probes = amount(epoch, JSI_PROBES);
    jsi_interval made = {.begin_ns = (double)epoch->begin_ns,
                         .end_ns = (double)epoch->end_ns,
                         .mpi_ns = JSI_MIN(amount(epoch, JSI_MPI_NS), length_ns),
                         .cpu_ns = amount(epoch, JSI_MAIN_CPU_NS),
                         .delay_ns = amount(epoch, JSI_RUN_DELAY_NS),
                         .steal_ns = amount(epoch, JSI_STEAL_NS),
                         .io_ns = amount(epoch, JSI_IO_NS),
                         .device_ns = amount(epoch, JSI_DEVICE_WAIT_NS),
                         .throttled_ns = amount(epoch, JSI_THROTTLED_NS),
                         .interrupt_ns = amount(epoch, JSI_INTERRUPT_NS),
                         .system_ns = amount(epoch, JSI_SYSTEM_NS),
                         .helper_ns = amount(epoch, JSI_OTHER_CPU_NS),
                         .recorder_ns = amount(epoch, JSI_TOOL_NS),
                         .faults = amount(epoch, JSI_MINOR_FAULTS) + amount(epoch, JSI_MAJOR_FAULTS),
                         .major_faults = amount(epoch, JSI_MAJOR_FAULTS),
                         .sleeps = amount(epoch, JSI_SLEEPS),
                         .io_bytes = amount(epoch, JSI_READ_BYTES) + amount(epoch, JSI_WRITTEN_BYTES),
                         .samples = amount(epoch, JSI_SAMPLES),
                         .halted = epoch->flags & JSI_EPOCH_HALTED,
                         .probes = probes,
                         .probe_ns = probes > 0 ? amount(epoch, JSI_PROBE_NS) / probes : 0};

    if (jsi_observed(epoch, JSI_MAIN_CPU_NS)) made.asleep_ns = length_ns - made.cpu_ns - made.delay_ns - made.steal_ns;
    if (instructions < JSI_METRICS && length_ns > 0)
        made.instructions = amount(epoch, instructions) * jsi_outside_ns(&made) / length_ns;
    return made;
}

/* Classes are a factor of two wide, with the usual sizes, which are powers of two, in their middle. */
static uint64_t size_class(const jsi_edge_sum *edge) {
    uint64_t size = edge->bytes ? edge->bytes / edge->count : 0;
    return size ? 64 - (uint64_t)__builtin_clzll(size | (size + size / 2)) : 0;
}

static uint32_t edge_position(jsi_history *history, jsi_stream *stream, const jsi_edge_sum *edge) {
    uint64_t key = jsi_edge_id(edge) | size_class(edge) << 56, position = jsi_map_get(&history->edge_positions, key);
    if (position) return (uint32_t)position - 1;
    uint64_t unsplit_key = jsi_stream_edge_key(stream, edge);
    JSI_PUSH(history->edges, (jsi_history_edge){unsplit_key + size_class(edge), unsplit_key,
                                                edge->from ? jsi_stream_site_key(stream, edge->from) : 0,
                                                jsi_stream_site_key(stream, edge->site), JSI_NO_PASSES,
                                                .kind = jsi_stream_site(stream, edge->site).kind});
    jsi_need(jsi_map_put(&history->edge_positions, key, history->edges.count));
    return (uint32_t)history->edges.count - 1;
}

static void add_passes(jsi_history *history, uint32_t position, const jsi_edge_sum *sum, jsi_interval *interval) {
    jsi_history_edge *edge = &history->edges.items[position];
    uint32_t at = (uint32_t)history->passes.count;
    double count = (double)(int64_t)sum->count, timed = (double)(int64_t)JSI_MAX(sum->timed, 1);
    double spread = (sum->timed_squares - sum->timed_ns * sum->timed_ns / timed) * count / timed;
    JSI_PUSH(history->passes, (jsi_passes){.edge = position,
                                           .interval = (uint32_t)history->intervals.count,
                                           .next = JSI_NO_PASSES,
                                           .interval_ns = jsi_interval_ns(interval),
                                           .count = count,
                                           .timed = timed,
                                           .compute_ns = sum->compute_ns,
                                           .spread = JSI_MAX(spread, 0),
                                           .call_ns = sum->call_ns,
                                           .least_call_ns = sum->least_call_ns});
    *(edge->first == JSI_NO_PASSES ? &edge->first : &history->passes.items[edge->last].next) = at;
    edge->last = at;
    edge->count += count;
    edge->compute_ns += sum->compute_ns;
    edge->time_ns += sum->compute_ns + sum->call_ns;
    edge->present_ns += jsi_interval_ns(interval);
    interval->collective |= jsi_ends_together(edge->kind);
    interval->calls += count;
    interval->sent_bytes += (double)sum->bytes;
    interval->unmatched +=
        edge->kind == JSI_CALL_START ? NAN : count * ((edge->kind == JSI_CALL_SEND) - (edge->kind == JSI_CALL_RECEIVE));
    /* Beyond a few times its quickest, a call only waits. */
    if (jsi_is_small_call(edge->kind, (double)sum->bytes / count, sum->least_call_ns))
        interval->small_call_ns += fmin(sum->call_ns, JSI_ALIKE_FACTOR * count * sum->least_call_ns);
}

/* The number of polls says nothing of the work done, so their time goes to the passes that led into their loops. */
static void add_polling(jsi_history *history, const jsi_interval *interval, uint64_t site, double polling_ns) {
    jsi_passes *best = NULL;
    bool best_leads_there = false;
    for (uint32_t at = interval->first_passes; at < history->passes.count; at++) {
        jsi_passes *passes = &history->passes.items[at];
        bool leads_there = history->edges.items[passes->edge].site == site;
        if (best && (leads_there == best_leads_there ? passes->count <= best->count : best_leads_there)) continue;
        best = passes;
        best_leads_there = leads_there;
    }
    if (!best) return;
    best->call_ns += polling_ns;
    history->edges.items[best->edge].time_ns += polling_ns;
}

static void add_edges(jsi_history *history, jsi_stream *stream, const jsi_epoch *epoch, jsi_interval *interval) {
    double polling_ns = 0, longest_ns = 0;
    uint32_t polled_site = 0;
    interval->first_passes = (uint32_t)history->passes.count;
    JSI_EACH (edge, epoch->edges) {
        if (!edge->count) continue;
        if (edge->flags & JSI_EDGE_WAITING) {
            double loop_ns = edge->compute_ns + edge->call_ns;
            if (loop_ns > longest_ns) polled_site = edge->from;
            longest_ns = JSI_MAX(longest_ns, loop_ns);
            polling_ns += loop_ns;
            continue;
        }
        add_passes(history, edge_position(history, stream, edge), edge, interval);
    }
    if (polling_ns > 0) add_polling(history, interval, jsi_stream_site_key(stream, polled_site), polling_ns);
    interval->polling_ns = polling_ns;
    interval->end_passes = (uint32_t)history->passes.count;
}

/* The kernel books a wait for the core when it ends, and steal later still. Until then that time looks like sleep. */
static void book_delay_earlier(jsi_history *history, jsi_interval *latest) {
    for (size_t back = 1; back <= JSI_MIN(history->intervals.count, MAX_BOOKING_LAG) && latest->asleep_ns < 0; back++) {
        jsi_interval *earlier = &history->intervals.items[history->intervals.count - back];
        double waited_ns = latest->delay_ns + latest->steal_ns;
        double moved_ns = JSI_MIN(JSI_MIN(-latest->asleep_ns, earlier->asleep_ns), waited_ns);
        if (moved_ns <= 0) continue;
        double stolen_ns = moved_ns * latest->steal_ns / waited_ns;
        earlier->asleep_ns -= moved_ns;
        earlier->steal_ns += stolen_ns;
        earlier->delay_ns += moved_ns - stolen_ns;
        latest->asleep_ns += moved_ns;
        latest->steal_ns -= stolen_ns;
        latest->delay_ns -= moved_ns - stolen_ns;
    }
}

/* A process that is stopped in an untimed call does not know where it slept, until the call ends with all that time. */
static void book_calls_earlier(jsi_history *history, const jsi_interval *latest) {
    if (!history->intervals.count) return;
    jsi_interval *stopped = &history->intervals.items[history->intervals.count - 1];
    if (stopped->first_passes < stopped->end_passes || stopped->asleep_ns < 2 * JSI_EPOCH_NS) return;
    double unbooked_ns = -latest->mpi_ns - stopped->mpi_ns;
    for (uint32_t at = latest->first_passes; at < latest->end_passes; at++)
        unbooked_ns += history->passes.items[at].call_ns;
    if (unbooked_ns > stopped->asleep_ns / 2) stopped->mpi_ns += JSI_MIN(unbooked_ns, jsi_outside_ns(stopped));
}

/* A stopped process stops its recorder too, which leaves one long epoch with a pass still open. That part becomes an
 * interval of its own, and so joins the segment in which the pass ends. */
static void add_sleeping_interval(jsi_history *history, jsi_interval interval) {
    double open_ns = interval.asleep_ns, call_ns = 0, passes_ns = 0;
    for (uint32_t at = interval.first_passes; at < interval.end_passes; at++) {
        call_ns += history->passes.items[at].call_ns;
        passes_ns += history->passes.items[at].call_ns + history->passes.items[at].compute_ns;
    }
    open_ns = JSI_MIN(open_ns, jsi_interval_ns(&interval) - passes_ns);
    if (passes_ns < JSI_US || open_ns < JSI_MAX(JSI_EPOCH_NS, jsi_interval_ns(&interval) / 2)) {
        JSI_PUSH(history->intervals, interval);
        return;
    }
    /* The passes that ended may have begun earlier, and a halt is all of one piece. */
    if (interval.halted) open_ns = JSI_MIN(interval.asleep_ns, jsi_interval_ns(&interval) - JSI_US);
    jsi_interval open = {.begin_ns = interval.end_ns - open_ns,
                         .end_ns = interval.end_ns,
                         .mpi_ns = jsi_clamp(interval.mpi_ns - call_ns, 0, open_ns),
                         .asleep_ns = open_ns,
                         .sleeps = JSI_MIN(interval.sleeps, 1),
                         .first_passes = interval.end_passes,
                         .end_passes = interval.end_passes,
                         .halted = interval.halted};
    interval.halted = false;
    interval.end_ns = open.begin_ns;
    interval.mpi_ns = JSI_MIN(interval.mpi_ns - open.mpi_ns, jsi_interval_ns(&interval));
    interval.asleep_ns -= open_ns;
    interval.sleeps -= open.sleeps;

    JSI_PUSH(history->intervals, interval);
    JSI_PUSH(history->intervals, open);
}

static void add_competitor(jsi_history *history, const jsi_competitor *competitor) {
    jsi_sighting seen = {.time_ns = (double)competitor->time_ns, .pid = competitor->pid, .in_job = competitor->in_job};
    jsi_print(seen.name, sizeof seen.name, "%s", competitor->name);
    JSI_PUSH(history->competitors, seen);
}

/* A core can flicker between fast and slow within an epoch, and a probe catches only one of the two. */
static void look_around(jsi_history *history) {
    JSI_EACH (interval, history->intervals) {
        size_t at = (size_t)(interval - history->intervals.items),
               end = JSI_MIN(at + PROBES_AROUND + 1, history->intervals.count);
        double sum_ns = 0, count = 0;
        for (size_t near = jsi_minus_or_zero(at, PROBES_AROUND); near < end; near++) {
            sum_ns += history->intervals.items[near].probe_ns;
            count += history->intervals.items[near].probe_ns > 0;
        }
        double around_ns = count > 0 ? sum_ns / count : 0, trust = JSI_MIN(interval->probes / JSI_ENOUGH_PROBES, 1);
        interval->steady_probe_ns = trust * interval->probe_ns + (1 - trust) * around_ns;
        interval->nearby_probe_ns = JSI_MAX(interval->probe_ns, around_ns);
    }
}

static double fault_rate(const jsi_interval *interval) { return interval->faults / jsi_interval_ns(interval); }

static bool faults_like(const jsi_interval *interval, const jsi_interval *first) {
    return interval->faults >= JSI_POOLED_FAULTS && fault_rate(interval) < JSI_ALIKE_FACTOR * fault_rate(first) &&
           fault_rate(first) < JSI_ALIKE_FACTOR * fault_rate(interval);
}

/* The kernel's time is known only by ticks, which can miss most of it in one epoch. Page faults are counted exactly. */
static void pool_kernel_time(jsi_history *history) {
    jsi_interval *last = history->intervals.items + history->intervals.count;
    for (jsi_interval *first = history->intervals.items, *end; first < last; first = end) {
        end = first + 1;
        if (first->faults < JSI_POOLED_FAULTS) continue;
        double faults = first->faults, system_ns = first->system_ns;
        for (; end < last && end->end_ns - first->begin_ns < JSI_NOTABLE_NS && faults_like(end, first); end++) {
            faults += end->faults;
            system_ns += end->system_ns;
        }
        for (jsi_interval *each = first; each < end; each++) each->system_ns = system_ns * each->faults / faults;
    }
}

static uint64_t role_of(const jsi_history *history) {
    double most = 0;
    uint64_t role = UINT64_MAX;
    JSI_EACH (edge, history->edges) most = JSI_MAX(most, edge->count);
    JSI_EACH (edge, history->edges)
        if (edge->count >= most / 2) role = JSI_MIN(role, jsi_hash_pair(edge->from_site, edge->site));
    return role;
}

typedef JSI_ARRAY(jsi_edge_sum) edge_list;

static uint64_t metric_of(double ns) { return (uint64_t)JSI_MIN(ns, (double)JSI_LONGEST_NS); }

/* Makes one thread's steps the epoch's edges, its waiting the time in calls, and its clocks the main thread's. */
static jsi_epoch epoch_of_thread(const jsi_epoch *all, uint32_t thread, edge_list *steps) {
    jsi_epoch own = {all->begin_ns, all->end_ns, all->flags,
                     .unobserved =
                         ~(JSI_METRIC_BIT(JSI_MPI_NS) | JSI_METRIC_BIT(JSI_PROBES) | JSI_METRIC_BIT(JSI_PROBE_NS))};
    double work_ns = 0;
    steps->count = 0;
    JSI_EACH_OMP_EDGE (edge, all) {
        jsi_omp_kind kind = jsi_omp_kind_of(edge);
        if (edge->from != thread) continue;
        if (edge->flags & JSI_EDGE_OUTERMOST) work_ns += edge->compute_ns;
        if (kind == JSI_OMP_CLOCKS) {
            own.unobserved &= ~(JSI_METRIC_BIT(JSI_MAIN_CPU_NS) | JSI_METRIC_BIT(JSI_RUN_DELAY_NS));
            own.metrics[JSI_MAIN_CPU_NS] = metric_of(edge->compute_ns);
            own.metrics[JSI_RUN_DELAY_NS] = metric_of(edge->call_ns);
        } else if (kind == JSI_OMP_PROBE) {
            own.metrics[JSI_PROBES] = edge->count;
            own.metrics[JSI_PROBE_NS] = metric_of(edge->compute_ns);
        } else if (jsi_omp_is_step(kind)) {
            jsi_edge_sum step = *edge;
            step.from = step.flags = 0;
            JSI_PUSH(*steps, step);
        }
    }
    own.metrics[JSI_MPI_NS] = jsi_minus_or_zero(all->end_ns - all->begin_ns, metric_of(work_ns));
    own.edges.items = steps->items;
    own.edges.count = steps->count;
    return own;
}

int32_t jsi_thread_limit(jsi_stream *stream) {
    uint32_t limit = 0;
    jsi_stream_rewind(stream, JSI_WANT(EPOCH));
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        JSI_EACH_OMP_EDGE (edge, &record->epoch)
            if (jsi_omp_is_step(jsi_omp_kind_of(edge)) && edge->from < JSI_MAX_OMP_THREADS)
                limit = JSI_MAX(limit, edge->from + 1);
    return (int32_t)limit;
}

void jsi_read_history(jsi_stream *stream, int32_t thread, jsi_history *history) {
    /* The recorder looks for competitors on the main thread's core only. */
    jsi_stream_rewind(stream, JSI_WANT(EPOCH) | (thread > 0 ? 0 : JSI_WANT(COMPETITOR)));
    edge_list steps = {0};
    history->thread = thread;
    history->intervals.count = history->passes.count = history->edges.count = history->competitors.count = 0;
    history->rank = stream->rank->rank;
    history->observed = 0;
    jsi_map_clear(&history->edge_positions);
    jsi_metric instructions = instruction_metric(stream);
    uint64_t reached_ns = 0, resident_bytes = 0;
    bool waits_asleep = jsi_talks_without_mpi(stream->job);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        if (record->type == JSI_RECORD_COMPETITOR) add_competitor(history, &record->competitor);
        if (record->type != JSI_RECORD_EPOCH || epoch->end_ns <= JSI_MAX(reached_ns, epoch->begin_ns)) continue;
        jsi_epoch view;
        jsi_edge_sum step;
        if (thread != JSI_WHOLE_RANK) view = epoch_of_thread(epoch, (uint32_t)thread, &steps);
        if (thread != JSI_WHOLE_RANK || jsi_epoch_of_main_thread(epoch, &step, &view)) epoch = &view;
        jsi_interval interval = metrics_of(epoch, instructions);
        interval.begin_ns = JSI_MAX(interval.begin_ns, (double)reached_ns);
        interval.mpi_ns = JSI_MIN(interval.mpi_ns, jsi_interval_ns(&interval));
        /* Gloo sleeps where MPI spins, and that sleep explains nothing between the calls. */
        if (waits_asleep && !interval.halted)
            interval.asleep_ns -= jsi_clamp(interval.asleep_ns, 0, amount(epoch, JSI_MPI_ASLEEP_NS));
        if (resident_bytes) interval.grown_bytes = amount(epoch, JSI_RESIDENT_BYTES) - (double)resident_bytes;
        resident_bytes = (uint64_t)JSI_MIN(amount(epoch, JSI_RESIDENT_BYTES), 0x1p62);
        add_edges(history, stream, epoch, &interval);
        book_delay_earlier(history, &interval);
        book_calls_earlier(history, &interval);
        if (interval.asleep_ns < JSI_EPOCH_NS)
            JSI_PUSH(history->intervals, interval);
        else
            add_sleeping_interval(history, interval);
        history->observed |= ~epoch->unobserved;
        reached_ns = epoch->end_ns;
    }
    history->counts_instructions = instructions < JSI_METRICS && history->observed >> instructions & 1;
    look_around(history);
    pool_kernel_time(history);
    history->role = role_of(history);
    free(steps.items);
}

void jsi_history_free(jsi_history *history) {
    free(history->intervals.items);
    free(history->passes.items);
    free(history->edges.items);
    free(history->competitors.items);
    jsi_map_free(&history->edge_positions);
}

double jsi_history_ns(const jsi_history *history) {
    size_t count = history->intervals.count;
    return count ? history->intervals.items[count - 1].end_ns - history->intervals.items[0].begin_ns : 0;
}

/* 0 is unknown. */
static double mean_of_known(double first, double second, double second_share) {
    return first > 0 && second > 0 ? first + second_share * (second - first) : first + second;
}

void jsi_interval_add(jsi_interval *sum, const jsi_interval *later) {
    if (sum->end_ns == 0) {
        *sum = *later;
        return;
    }
    double later_share = jsi_interval_ns(later) / (jsi_interval_ns(sum) + jsi_interval_ns(later));
    sum->probe_ns = mean_of_known(sum->probe_ns, later->probe_ns, later_share);
    sum->steady_probe_ns = mean_of_known(sum->steady_probe_ns, later->steady_probe_ns, later_share);
    sum->nearby_probe_ns = JSI_MAX(sum->nearby_probe_ns, later->nearby_probe_ns);
    sum->end_ns = fmax(sum->end_ns, later->end_ns);
    for (size_t at = offsetof(jsi_interval, mpi_ns); at < offsetof(jsi_interval, probe_ns); at += sizeof(double))
        *(double *)((char *)sum + at) += *(const double *)((const char *)later + at);
    sum->collective |= later->collective;
    sum->halted |= later->halted;
}

size_t jsi_history_segment(const jsi_history *history, size_t first, jsi_interval *sum) {
    const jsi_interval *last = &history->intervals.items[first],
                       *end = history->intervals.items + history->intervals.count;
    *sum = *last;
    while (last->first_passes == last->end_passes && last + 1 < end) jsi_interval_add(sum, ++last);
    return (size_t)(last - history->intervals.items) + 1;
}

jsi_sighting jsi_main_competitor(const jsi_history *history, double begin_ns, double end_ns) {
    jsi_map counts = {0};
    jsi_sighting commonest = {0};
    JSI_EACH (seen, history->competitors) {
        if (seen->time_ns < begin_ns || seen->time_ns > end_ns + SIGHTING_LAG_NS) continue;
        uint64_t key = seen->in_job ? 0 : jsi_hash_text(seen->name, 0), count = jsi_map_get(&counts, key) + 1;
        jsi_need(jsi_map_put(&counts, key, count));
        if (count <= commonest.looks) continue;
        commonest = *seen;
        commonest.looks = (uint32_t)count;
    }
    jsi_map_free(&counts);
    return commonest;
}
