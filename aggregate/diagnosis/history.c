#include "aggregate/diagnosis/history.h"

#include "base/text.h"

#include <math.h>

enum { MAX_BOOKING_LAG = 4, PROBES_AROUND = 2, ENOUGH_PROBES = 4 };
/* The recorder looks for rivals at the end of the epoch in which they took the core. */
static const double SIGHTING_LAG_NS = 2.0 * JSI_EPOCH_NS;
/* Stretches with this many page faults, at rates within this factor, pool their ticks over up to this long. */
static const double MANY_FAULTS = 1000, LIKE_FAULT_RATES = 4, POOL_NS = 1e9;

static double amount(const jsi_epoch *epoch, jsi_metric figure) {
    return jsi_observed(epoch, figure) ? (double)epoch->metrics[figure] : 0;
}

static jsi_metric instruction_figure(jsi_stream *stream) {
    for (unsigned i = 0; i < JSI_MAX_COUNTERS; i++) {
        char key[] = JSI_KEY_COUNTER "0";
        key[sizeof key - 2] = (char)('0' + i);
        const char *name = jsi_stream_attribute(stream, key);
        if (!name) break;
        if (jsi_is_word(name, "PAPI_TOT_INS") || jsi_is_word(name, "perf::INSTRUCTIONS")) return JSI_FIRST_COUNTER + i;
    }
    return JSI_METRICS;
}

static jsi_stretch figures_of(const jsi_epoch *epoch, jsi_metric instructions) {
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns), probes = amount(epoch, JSI_PROBES);
    jsi_stretch made = {.begin_ns = (double)epoch->begin_ns,
                        .end_ns = (double)epoch->end_ns,
                        .mpi_ns = JSI_MIN(amount(epoch, JSI_MPI_NS), length_ns),
                        .cpu_ns = amount(epoch, JSI_MAIN_CPU_NS),
                        .delay_ns = amount(epoch, JSI_RUN_DELAY_NS),
                        .steal_ns = amount(epoch, JSI_STEAL_NS),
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
    uint64_t size = edge->bytes / edge->count;
    return size ? 64 - (uint64_t)__builtin_clzll(size | (size + size / 2)) : 0;
}

static uint32_t edge_position(jsi_history *history, jsi_stream *stream, const jsi_edge_sum *edge) {
    uint64_t key = jsi_edge_id(edge) | size_class(edge) << 56, position = jsi_map_get(&history->edge_positions, key);
    if (position) return (uint32_t)position - 1;
    jsi_call_kind kind = jsi_stream_site(stream, edge->site).kind;
    JSI_PUSH(history->edges, (jsi_history_edge){.key = jsi_stream_edge_key(stream, edge) + size_class(edge),
                                                .from = edge->from,
                                                .site = edge->site,
                                                .first = JSI_NO_PASSES,
                                                .collective = jsi_is_collective(kind) || kind == JSI_CALL_FINALIZE,
                                                .file_call = jsi_is_file_call(kind)});
    jsi_need(jsi_map_put(&history->edge_positions, key, history->edges.count));
    return (uint32_t)history->edges.count - 1;
}

static void add_passes(jsi_history *history, uint32_t position, const jsi_edge_sum *sum, jsi_stretch *stretch) {
    jsi_history_edge *edge = &history->edges.items[position];
    uint32_t at = (uint32_t)history->passes.count;
    double count = (double)sum->count, timed = (double)JSI_MAX(sum->timed, 1);
    double spread = (sum->timed_squares - sum->timed_ns * sum->timed_ns / timed) * count / timed;
    JSI_PUSH(history->passes, (jsi_passes){.edge = position,
                                           .stretch = (uint32_t)history->stretches.count,
                                           .next = JSI_NO_PASSES,
                                           .stretch_ns = jsi_stretch_ns(stretch),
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
    edge->present_ns += jsi_stretch_ns(stretch);
    stretch->collective |= edge->collective;
}

/* The number of polls says nothing of the work done, so their time goes to the passes that led into their loops. */
static void add_polling(jsi_history *history, const jsi_stretch *stretch, uint32_t site, double polling_ns) {
    jsi_passes *best = NULL;
    bool best_leads_there = false;
    for (uint32_t at = stretch->first_passes; at < history->passes.count; at++) {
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

static void add_edges(jsi_history *history, jsi_stream *stream, const jsi_epoch *epoch, jsi_stretch *stretch) {
    double calls = 0, bytes = 0, polling_ns = 0, longest_ns = 0;
    uint32_t polled_site = 0;
    stretch->first_passes = (uint32_t)history->passes.count;
    JSI_EACH (edge, epoch->edges) {
        if (!edge->count) continue;
        if (edge->flags & JSI_EDGE_WAITING) {
            double loop_ns = edge->compute_ns + edge->call_ns;
            if (loop_ns > longest_ns) polled_site = edge->from;
            longest_ns = JSI_MAX(longest_ns, loop_ns);
            polling_ns += loop_ns;
            continue;
        }
        add_passes(history, edge_position(history, stream, edge), edge, stretch);
        calls += (double)edge->count;
        bytes += (double)edge->bytes;
    }
    if (polling_ns > 0) add_polling(history, stretch, polled_site, polling_ns);
    stretch->polling_ns = polling_ns;
    stretch->end_passes = (uint32_t)history->passes.count;
    stretch->bytes_per_call = calls > 0 ? bytes / calls : 0;
}

/* The kernel books a wait for the core when it ends, and steal later still. Until then that time looks like sleep. */
static void book_delay_earlier(jsi_history *history, jsi_stretch *latest) {
    for (size_t back = 1; back <= JSI_MIN(history->stretches.count, MAX_BOOKING_LAG) && latest->asleep_ns < 0; back++) {
        jsi_stretch *earlier = &history->stretches.items[history->stretches.count - back];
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
static void book_calls_earlier(jsi_history *history, const jsi_stretch *latest) {
    if (!history->stretches.count) return;
    jsi_stretch *stopped = &history->stretches.items[history->stretches.count - 1];
    if (stopped->first_passes < stopped->end_passes || stopped->asleep_ns < 2 * JSI_EPOCH_NS) return;
    double unbooked_ns = -latest->mpi_ns - stopped->mpi_ns;
    for (uint32_t at = latest->first_passes; at < latest->end_passes; at++)
        unbooked_ns += history->passes.items[at].call_ns;
    if (unbooked_ns > stopped->asleep_ns / 2) stopped->mpi_ns += JSI_MIN(unbooked_ns, jsi_outside_ns(stopped));
}

/* A stopped process stops its recorder too, which leaves one long epoch with a pass still open. That part becomes a
 * stretch of its own, and so joins the lap in which the pass ends. */
static void add_stretch(jsi_history *history, jsi_stretch stretch) {
    double open_ns = stretch.asleep_ns, call_ns = 0, passes_ns = 0;
    for (uint32_t at = stretch.first_passes; at < stretch.end_passes; at++) {
        call_ns += history->passes.items[at].call_ns;
        passes_ns += history->passes.items[at].call_ns + history->passes.items[at].compute_ns;
    }
    open_ns = JSI_MIN(open_ns, jsi_stretch_ns(&stretch) - passes_ns);
    if (passes_ns < JSI_US || open_ns < JSI_MAX(JSI_EPOCH_NS, jsi_stretch_ns(&stretch) / 2)) {
        JSI_PUSH(history->stretches, stretch);
        return;
    }
    /* The passes that ended may have begun earlier, and a halt is all of one piece. */
    if (stretch.halted) open_ns = JSI_MIN(stretch.asleep_ns, jsi_stretch_ns(&stretch) - JSI_US);
    jsi_stretch open = {.begin_ns = stretch.end_ns - open_ns,
                        .end_ns = stretch.end_ns,
                        .mpi_ns = jsi_clamp(stretch.mpi_ns - call_ns, 0, open_ns),
                        .asleep_ns = open_ns,
                        .sleeps = JSI_MIN(stretch.sleeps, 1),
                        .first_passes = stretch.end_passes,
                        .end_passes = stretch.end_passes,
                        .halted = stretch.halted};
    stretch.halted = false;
    stretch.end_ns = open.begin_ns;
    stretch.mpi_ns = JSI_MIN(stretch.mpi_ns - open.mpi_ns, jsi_stretch_ns(&stretch));
    stretch.asleep_ns -= open_ns;
    stretch.sleeps -= open.sleeps;

    JSI_PUSH(history->stretches, stretch);
    JSI_PUSH(history->stretches, open);
}

static void add_rival(jsi_history *history, const jsi_competitor *rival) {
    jsi_sighting seen = {.time_ns = (double)rival->time_ns, .pid = rival->pid, .in_job = rival->in_job};
    jsi_print(seen.name, sizeof seen.name, "%s", rival->name);
    JSI_PUSH(history->rivals, seen);
}

/* A core can flicker between fast and slow within an epoch, and a probe catches only one of the two. */
static void look_around(jsi_history *history) {
    JSI_EACH (stretch, history->stretches) {
        size_t at = (size_t)(stretch - history->stretches.items),
               end = JSI_MIN(at + PROBES_AROUND + 1, history->stretches.count);
        double sum_ns = 0, count = 0;
        for (size_t near = jsi_minus_or_zero(at, PROBES_AROUND); near < end; near++) {
            sum_ns += history->stretches.items[near].probe_ns;
            count += history->stretches.items[near].probe_ns > 0;
        }
        double around_ns = count > 0 ? sum_ns / count : 0, trust = JSI_MIN(stretch->probes / ENOUGH_PROBES, 1);
        stretch->steady_probe_ns = trust * stretch->probe_ns + (1 - trust) * around_ns;
        stretch->nearby_probe_ns = JSI_MAX(stretch->probe_ns, around_ns);
    }
}

static double fault_rate(const jsi_stretch *stretch) { return stretch->faults / jsi_stretch_ns(stretch); }

static bool faults_like(const jsi_stretch *stretch, const jsi_stretch *first) {
    return stretch->faults >= MANY_FAULTS && fault_rate(stretch) < LIKE_FAULT_RATES * fault_rate(first) &&
           fault_rate(first) < LIKE_FAULT_RATES * fault_rate(stretch);
}

/* The kernel's time is known only by ticks, which can miss most of it in one epoch. Page faults are counted exactly. */
static void pool_kernel_time(jsi_history *history) {
    jsi_stretch *last = history->stretches.items + history->stretches.count;
    for (jsi_stretch *first = history->stretches.items, *end; first < last; first = end) {
        end = first + 1;
        if (first->faults < MANY_FAULTS) continue;
        double faults = first->faults, system_ns = first->system_ns;
        for (; end < last && end->end_ns - first->begin_ns < POOL_NS && faults_like(end, first); end++) {
            faults += end->faults;
            system_ns += end->system_ns;
        }
        for (jsi_stretch *each = first; each < end; each++) each->system_ns = system_ns * each->faults / faults;
    }
}

/* Counts, unlike times, are the same for a slow rank as for its peers. */
static uint64_t group_of(const jsi_history *history, jsi_stream *stream) {
    double most = 0;
    uint64_t group = UINT64_MAX;
    JSI_EACH (edge, history->edges) most = JSI_MAX(most, edge->count);
    JSI_EACH (edge, history->edges) {
        if (edge->count < most / 2) continue;
        uint64_t key = jsi_stream_edge_key(stream, &(jsi_edge_sum){.from = edge->from, .site = edge->site});
        group = JSI_MIN(group, key);
    }
    return group;
}

void jsi_history_read(jsi_history *history, jsi_stream *stream) {
    history->stretches.count = history->passes.count = history->edges.count = history->rivals.count = 0;
    history->rank = stream->rank->rank;
    history->observed = 0;
    jsi_map_clear(&history->edge_positions);
    jsi_metric instructions = instruction_figure(stream);
    uint64_t reached_ns = 0, resident_bytes = 0;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        if (record->type == JSI_RECORD_COMPETITOR) add_rival(history, &record->competitor);
        if (record->type != JSI_RECORD_EPOCH || epoch->end_ns <= JSI_MAX(reached_ns, epoch->begin_ns)) continue;
        jsi_stretch stretch = figures_of(epoch, instructions);
        stretch.begin_ns = JSI_MAX(stretch.begin_ns, (double)reached_ns);
        stretch.mpi_ns = JSI_MIN(stretch.mpi_ns, jsi_stretch_ns(&stretch));
        if (resident_bytes) stretch.grown_bytes = amount(epoch, JSI_RESIDENT_BYTES) - (double)resident_bytes;
        resident_bytes = (uint64_t)JSI_MIN(amount(epoch, JSI_RESIDENT_BYTES), 0x1p62);
        add_edges(history, stream, epoch, &stretch);
        book_delay_earlier(history, &stretch);
        book_calls_earlier(history, &stretch);
        add_stretch(history, stretch);
        history->observed |= ~epoch->unobserved;
        reached_ns = epoch->end_ns;
    }
    history->counts_instructions = instructions < JSI_METRICS && history->observed >> instructions & 1;
    look_around(history);
    pool_kernel_time(history);
    history->group = group_of(history, stream);
}

void jsi_history_free(jsi_history *history) {
    free(history->stretches.items);
    free(history->passes.items);
    free(history->edges.items);
    free(history->rivals.items);
    jsi_map_free(&history->edge_positions);
}

double jsi_history_ns(const jsi_history *history) {
    size_t count = history->stretches.count;
    return count ? history->stretches.items[count - 1].end_ns - history->stretches.items[0].begin_ns : 0;
}

/* 0 is unknown. */
static double mean_of_known(double first, double second, double second_share) {
    return first > 0 && second > 0 ? first + second_share * (second - first) : first + second;
}

void jsi_stretch_add(jsi_stretch *sum, const jsi_stretch *later) {
    if (sum->end_ns == 0) {
        *sum = *later;
        return;
    }
    double later_share = jsi_stretch_ns(later) / (later->end_ns - sum->begin_ns);
    sum->probe_ns = mean_of_known(sum->probe_ns, later->probe_ns, later_share);
    sum->steady_probe_ns = mean_of_known(sum->steady_probe_ns, later->steady_probe_ns, later_share);
    sum->nearby_probe_ns = JSI_MAX(sum->nearby_probe_ns, later->nearby_probe_ns);
    sum->end_ns = later->end_ns;
    sum->mpi_ns += later->mpi_ns;
    sum->polling_ns += later->polling_ns;
    sum->cpu_ns += later->cpu_ns;
    sum->delay_ns += later->delay_ns;
    sum->steal_ns += later->steal_ns;
    sum->asleep_ns += later->asleep_ns;
    sum->system_ns += later->system_ns;
    sum->helper_ns += later->helper_ns;
    sum->recorder_ns += later->recorder_ns;
    sum->faults += later->faults;
    sum->major_faults += later->major_faults;
    sum->sleeps += later->sleeps;
    sum->io_bytes += later->io_bytes;
    sum->grown_bytes += later->grown_bytes;
    sum->probes += later->probes;
    sum->samples += later->samples;
    sum->instructions += later->instructions;
    sum->collective |= later->collective;
    sum->halted |= later->halted;
}

size_t jsi_history_lap(const jsi_history *history, size_t first, jsi_stretch *sum) {
    const jsi_stretch *last = &history->stretches.items[first],
                      *end = history->stretches.items + history->stretches.count;
    *sum = *last;
    while (last->first_passes == last->end_passes && last + 1 < end) jsi_stretch_add(sum, ++last);
    return (size_t)(last - history->stretches.items) + 1;
}

const jsi_sighting *jsi_main_rival(const jsi_history *history, double begin_ns, double end_ns) {
    jsi_map counts = {0};
    const jsi_sighting *commonest = NULL;
    uint64_t most = 0;
    JSI_EACH (seen, history->rivals) {
        if (seen->time_ns < begin_ns || seen->time_ns > end_ns + SIGHTING_LAG_NS) continue;
        uint64_t key = seen->in_job ? 0 : jsi_hash_text(seen->name, 0), count = jsi_map_get(&counts, key) + 1;
        jsi_need(jsi_map_put(&counts, key, count));
        if (count > most) commonest = seen;
        most = JSI_MAX(most, count);
    }
    jsi_map_free(&counts);
    return commonest;
}
