#include "aggregate/diagnosis/baseline.h"

#include "aggregate/math/statistics.h"

/* A series is cut into about this many blocks, which evens out single passes and keeps the search short. */
enum { BLOCKS = 32, MIN_BLOCKS = 4, NEIGHBOURHOOD = 5 };
/* A third of the steps between normal values are under this many deviations. Steps do not see a change of level, as a
 * spread would, and the small ones do not see a fault's own noise. */
static const double SMALL_STEPS = 1.0 / 3, SMALL_STEP = 0.61;

typedef struct {
    double amount, base; /* the block's value is their ratio */
    double extra;        /* a further amount over the same base, wanted for the calm blocks */
} block;

typedef struct {
    block blocks[BLOCKS + 1];
    size_t count;
    double block_ns, filled_ns;
    bool of_computing;
} series;

typedef struct {
    bool known;
    double value, extra;
    double variance; /* of one unit of base */
} calm_level;

static void start_series(series *into, double length_ns) {
    into->count = 0;
    into->of_computing = false;
    into->filled_ns = into->block_ns = length_ns / BLOCKS;
}

JSI_INLINE void add_to_series(series *into, double length_ns, block part) {
    if (part.base <= 0) return;
    if (!into->count || (into->filled_ns >= into->block_ns && into->count <= BLOCKS)) {
        into->blocks[into->count++] = part;
        into->filled_ns = length_ns;
        return;
    }
    block *last = &into->blocks[into->count - 1];
    last->amount += part.amount;
    last->base += part.base;
    last->extra += part.extra;
    into->filled_ns += length_ns;
}

static void values_of(const series *all, double *values) {
    for (size_t i = 0; i < all->count; i++) values[i] = all->blocks[i].amount / all->blocks[i].base;
}

static double calm_quantile(const double *values, size_t count) {
    double sorted[BLOCKS + 1];
    memcpy(sorted, values, count * sizeof *values);
    return jsi_quantile(sorted, count, JSI_BASELINE_QUANTILE);
}

/* A mild fault hides in the noise of single blocks, but not in that of their neighbourhoods. */
static void rule_out_raised(double *values, size_t count, double highest, double deviation) {
    double around[BLOCKS + 1];
    for (size_t i = 0; i < count; i++) {
        size_t first = JSI_MIN(jsi_minus_or_zero(i, NEIGHBOURHOOD / 2), count - NEIGHBOURHOOD);
        around[i] = 0;
        for (size_t k = first; k < first + NEIGHBOURHOOD; k++) around[i] += JSI_MIN(values[k], highest) / NEIGHBOURHOOD;
    }
    double highest_around = calm_quantile(around, count) + JSI_CALM_DEVIATIONS * deviation / sqrt(NEIGHBOURHOOD);
    for (size_t i = 0; i < count; i++)
        if (around[i] > highest_around && values[i] > highest_around) values[i] = INFINITY;
}

static calm_level calm_of(const series *all) {
    if (!all->count) return (calm_level){0};
    double values[BLOCKS + 1], steps[BLOCKS + 1], extras[BLOCKS + 1];
    values_of(all, values);
    for (size_t i = 1; i < all->count; i++) steps[i - 1] = fabs(values[i] - values[i - 1]);
    double deviation = jsi_quantile(steps, all->count - 1, SMALL_STEPS) / SMALL_STEP;
    /* What a rank can do without at all is no part of its baseline, however it varies when it is there. */
    double level = calm_quantile(values, all->count),
           highest = level == 0 ? 0 : level + JSI_CALM_DEVIATIONS * deviation;
    if (all->of_computing && all->count >= BLOCKS / 2) rule_out_raised(values, all->count, highest, deviation);
    size_t calm_count = 0;
    block calm = {0};
    for (const block *each = all->blocks; each < all->blocks + all->count; each++) {
        if (values[each - all->blocks] > highest) continue;
        calm.amount += each->amount;
        calm.base += each->base;
        extras[calm_count++] = each->extra / each->base;
    }
    if (calm.base <= 0) return (calm_level){0};
    return (calm_level){.known = all->count >= MIN_BLOCKS,
                        .value = calm.amount / calm.base,
                        .extra = jsi_quantile(extras, calm_count, 0.5),
                        .variance = deviation * deviation * calm.base / (double)calm_count};
}

/* Work that shrinks from step to step, as in a factorisation, has no level to come back to: its calm times are merely
 * its last. Returns the variance of a pass over the whole of such a series, and 0 for any other. */
static double shrinking_variance(const series *all) {
    if (all->count < JSI_QUARTERS) return 0;
    double values[BLOCKS + 1], before = INFINITY, mean = 0, base = 0, squares = 0, count = (double)all->count;
    values_of(all, values);
    for (size_t quarter = 0; quarter < JSI_QUARTERS; quarter++) {
        size_t first = quarter * all->count / JSI_QUARTERS, end = (quarter + 1) * all->count / JSI_QUARTERS;
        double level = 0;
        for (size_t i = first; i < end; i++) level += values[i] / (double)(end - first);
        if ((1 + JSI_UNEVEN_SHARE) * level > before) return 0;
        before = level;
    }
    for (size_t i = 0; i < all->count; i++) {
        mean += values[i] / count;
        squares += values[i] * values[i] / count;
        base += all->blocks[i].base / count;
    }
    return (squares - mean * mean) * base;
}

/* The edge's middle time for a pass, and the deviation of one pass by the median distance from that. */
typedef struct {
    double pass_ns, deviation_ns;
} middle;

static bool is_stall(const jsi_passes *passes, middle of) {
    double extra_ns = passes->compute_ns - passes->count * of.pass_ns;
    return extra_ns > JSI_MIN_STALL_NS && extra_ns > JSI_SURE_DEVIATIONS * of.deviation_ns * sqrt(passes->count) &&
           extra_ns > passes->count * of.pass_ns * JSI_CLEAR_SHARE;
}

/* Stalls that come more often than blocks do would be in every block. Most edges have none, which spares the sorting.
 */
static middle middle_of(const jsi_history *history, const jsi_history_edge *edge) {
    const double deviations_per_distance = 1.48;
    const jsi_passes *all = history->passes.items;
    middle found = {edge->compute_ns / edge->count, 0};
    uint32_t at = edge->first;
    while (at != JSI_NO_PASSES && !is_stall(&all[at], found)) at = all[at].next;
    if (at == JSI_NO_PASSES) return (middle){INFINITY, 0};
    jsi_numbers values = {0};
    for (at = edge->first; at != JSI_NO_PASSES; at = all[at].next) JSI_PUSH(values, all[at].compute_ns / all[at].count);
    found.pass_ns = values.count >= JSI_MANY ? jsi_median(values.items, values.count) : INFINITY;
    values.count = 0;
    for (at = edge->first; at != JSI_NO_PASSES; at = all[at].next)
        JSI_PUSH(values, fabs(all[at].compute_ns / all[at].count - found.pass_ns) * sqrt(all[at].count));
    found.deviation_ns = deviations_per_distance * jsi_median(values.items, values.count);
    free(values.items);
    return found;
}

/* Each time is first brought to the core's calm speed, whose changes would hide a mild fault. */
static jsi_edge_baseline edge_baseline(const jsi_history *history, const jsi_history_edge *edge,
                                       const jsi_baseline *baseline) {
    series all, as_observed;
    start_series(&all, edge->present_ns);
    start_series(&as_observed, edge->present_ns);
    all.of_computing = true;
    middle typical = middle_of(history, edge);
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next) {
        const jsi_passes *passes = &history->passes.items[at];
        if (is_stall(passes, typical)) continue;
        double factor = 1 + baseline->intervals.items[passes->interval].slowdown;
        add_to_series(&all, passes->interval_ns, (block){passes->compute_ns / factor, passes->count, passes->spread});
        add_to_series(&as_observed, passes->interval_ns, (block){passes->compute_ns, passes->count, 0});
    }
    calm_level calm = calm_of(&all);
    /* The calm probe goes with the calm times as they were observed, so anything less was corrected too much. */
    double observed[BLOCKS + 1];
    values_of(&as_observed, observed);
    calm.value = JSI_MAX(calm.value, calm_quantile(observed, as_observed.count));
    double variance = fmax(JSI_MAX(calm.variance, calm.extra), shrinking_variance(&all));
    return (jsi_edge_baseline){.known = calm.known, .compute_ns = calm.value, .variance = variance};
}

/* A rank's shortest calls come when it is itself late, and its longest when another rank is. */
static void add_call_baseline(const jsi_history *history, const jsi_history_edge *edge, const jsi_baseline *baseline,
                              jsi_edge_baseline *into) {
    series calls, least;
    start_series(&calls, edge->present_ns);
    start_series(&least, edge->present_ns);
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_interval *interval = &history->intervals.items[passes->interval];
        if (baseline->intervals.items[passes->interval].late) continue;
        add_to_series(&calls, passes->interval_ns, (block){passes->call_ns, passes->count, 0});
        add_to_series(&least, passes->interval_ns,
                      (block){passes->count * passes->least_call_ns, passes->count,
                              passes->count * jsi_bytes_per_call(interval)});
    }
    calm_level quickest = calm_of(&least), mean = calm_of(&calls);
    into->call_ns = mean.value;
    into->least_call_ns = quickest.value;
    into->bytes_per_call = quickest.extra;
    into->call_known = quickest.known;
    into->main = into->known && !(into->borrowed && edge->first == edge->last) &&
                 JSI_MIN(edge->time_ns, edge->present_ns) >= JSI_MAIN_LOOP_SHARE * jsi_history_ns(history);
}

/* A receiver does not know the sizes of its messages. So senders count as larger whatever exceeds the smallest size
 * that recurs on an edge of the program, though each size has its own baseline. */
static void use_smallest_sizes(const jsi_history *history, jsi_baseline *baseline) {
    jsi_map smallest = {0};
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < history->edges.count; i++) {
            uint64_t key = history->edges.items[i].unsplit_key;
            jsi_edge_baseline *edge = &baseline->edges.items[i], *found = jsi_map_find(&smallest, key);
            if (!edge->call_known) continue;
            if (found && found->bytes_per_call <= edge->bytes_per_call)
                edge->bytes_per_call = found->bytes_per_call;
            else
                jsi_map_keep(&smallest, key, edge);
        }
    }
    jsi_map_free(&smallest);
}

/* A sleep is no longer on a slow core. */
static void find_slowdowns(const jsi_history *history, jsi_baseline *baseline) {
    for (size_t first = 0, end; first < history->intervals.count; first = end) {
        jsi_interval segment;
        end = jsi_history_segment(history, first, &segment);
        double running = jsi_clamp(1 - segment.asleep_ns / JSI_MAX(jsi_outside_ns(&segment), 1), 0, 1);
        for (size_t at = first; at < end; at++)
            baseline->intervals.items[at].slowdown = running * jsi_core_slowdown(&baseline->core, &segment);
    }
}

static jsi_interval_baseline interval_baseline(const jsi_history *history, const jsi_peers *peers,
                                               const jsi_baseline *baseline, size_t position) {
    const jsi_interval *interval = &history->intervals.items[position];
    jsi_interval_baseline sum = {.slowdown = baseline->intervals.items[position].slowdown};
    for (uint32_t at = interval->first_passes; at < interval->end_passes; at++) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_edge_baseline *edge = &baseline->edges.items[passes->edge];
        if (!edge->known) {
            sum.novel_ns += passes->compute_ns;
            continue;
        }
        sum.baseline_ns += passes->count * edge->compute_ns;
        sum.observed_ns += passes->compute_ns;
        sum.variance += edge->variance * passes->count * passes->count / passes->timed;
    }
    sum.late = sum.observed_ns > (1 + JSI_NOISE_SHARE) * sum.baseline_ns + JSI_LIKELY_DEVIATIONS * sqrt(sum.variance) ||
               (peers && jsi_peers_during(peers, interval->begin_ns, interval->end_ns).lateness.outside >
                             peers->baseline_lateness + JSI_MAJOR_SHARE);
    return sum;
}

enum { DELAY, RECORDER, ASLEEP, PAGING, HELPERS, INSTRUCTIONS, METRICS };

static double unless_slight(double amount_ns, double length_ns) {
    return amount_ns > JSI_NOISE_SHARE * length_ns ? amount_ns : 0;
}

static void add_metrics(series metrics[METRICS], const jsi_interval *sum, double work_ns) {
    double length_ns = jsi_interval_ns(sum);
    add_to_series(&metrics[DELAY], length_ns, (block){jsi_off_core_ns(sum), length_ns, 0});
    add_to_series(&metrics[RECORDER], length_ns, (block){sum->recorder_ns, length_ns, 0});
    add_to_series(&metrics[ASLEEP], work_ns, (block){unless_slight(sum->asleep_ns, length_ns), work_ns, 0});
    add_to_series(&metrics[PAGING], length_ns, (block){unless_slight(jsi_paging_ns(sum), length_ns), work_ns, 0});
    add_to_series(&metrics[HELPERS], length_ns, (block){sum->helper_ns, work_ns, 0});
    add_to_series(&metrics[INSTRUCTIONS], length_ns, (block){sum->instructions, work_ns, 0});
}

/* Most metrics are 0 throughout in most programs, which spares the search. */
static double metric_baseline(const series *all) {
    for (size_t i = 0; i < all->count; i++)
        if (all->blocks[i].amount != 0) return calm_of(all).value;
    return 0;
}

static void find_metric_baselines(const jsi_history *history, jsi_baseline *baseline) {
    series metrics[METRICS];
    double all_work_ns = 0;
    JSI_EACH (work, baseline->intervals) all_work_ns += work->baseline_ns + work->novel_ns;
    /* Sleeps are cut into blocks of equal work: a long wait says nothing of whether the work sleeps. */
    for (unsigned i = 0; i < METRICS; i++)
        start_series(&metrics[i], i == ASLEEP ? all_work_ns : jsi_history_ns(history));
    for (size_t first = 0, end; first < history->intervals.count; first = end) {
        jsi_interval sum;
        end = jsi_history_segment(history, first, &sum);
        const jsi_interval_baseline *work = &baseline->intervals.items[end - 1];
        add_metrics(metrics, &sum, work->baseline_ns + work->novel_ns);
    }
    baseline->delay_share = metric_baseline(&metrics[DELAY]);
    baseline->recorder_share = metric_baseline(&metrics[RECORDER]);
    baseline->asleep_share = fmax(metric_baseline(&metrics[ASLEEP]), 0);
    baseline->paging_share = metric_baseline(&metrics[PAGING]);
    baseline->helper_share = metric_baseline(&metrics[HELPERS]);
    baseline->instructions_per_ns = metric_baseline(&metrics[INSTRUCTIONS]);
}

/* ---- Edges of one phase ---- */

static const jsi_interval *interval_of(const jsi_history *history, uint32_t passes) {
    return &history->intervals.items[history->passes.items[passes].interval];
}

/* A phase begins after the start-up, which is uneven in any program, and leaves a clear part of the run to others. */
static bool is_of_a_phase(const jsi_history *history, const jsi_history_edge *edge) {
    double run_ns = jsi_history_ns(history), begin_ns = interval_of(history, edge->first)->begin_ns;
    return begin_ns - edge->compute_ns / edge->count >
               history->intervals.items[0].begin_ns + JSI_MAJOR_SHARE * run_ns &&
           interval_of(history, edge->last)->end_ns - begin_ns < (1 - JSI_CLEAR_SHARE) * run_ns;
}

/* Small edges cannot matter, and leaving them out bounds the peers' table. */
jsi_shared_edge jsi_share_edge(const jsi_history *history, const jsi_baseline *baseline, size_t position) {
    const jsi_history_edge *edge = &history->edges.items[position];
    const jsi_edge_baseline *own = &baseline->edges.items[position];
    if (edge->compute_ns <= JSI_MAIN_LOOP_SHARE / 2 * jsi_history_ns(history)) return (jsi_shared_edge){0};
    double probe_ns = 0, time = log(own->known ? own->compute_ns : edge->compute_ns / edge->count);
    for (uint32_t at = is_of_a_phase(history, edge) ? edge->first : JSI_NO_PASSES; at != JSI_NO_PASSES;
         at = history->passes.items[at].next)
        probe_ns += interval_of(history, at)->nearby_probe_ns * history->passes.items[at].count / edge->count;
    if (probe_ns <= 0 || !isfinite(time)) return (jsi_shared_edge){edge->key, .compute_ns = edge->compute_ns};
    return (jsi_shared_edge){edge->key, edge->compute_ns, 1, time, time * time, log(edge->count), log(probe_ns)};
}

/* An edge against the other ranks' time for as many passes. */
typedef struct {
    bool is_slower, is_sure;
    double others_ns;
} comparison;

static comparison compare_edge(const jsi_history *history, const jsi_peers *peers, const jsi_baseline *baseline,
                               size_t position) {
    jsi_shared_edge own = jsi_share_edge(history, baseline, position);
    const jsi_shared_edge *all = own.ranks > 0 ? jsi_table_find(&peers->edges, own.key) : NULL;
    if (!all || all->ranks < 2) return (comparison){0};
    const jsi_edge_baseline *edge = &baseline->edges.items[position];
    double others = all->ranks - 1, time = (all->time - own.time) / others,
           passes = history->edges.items[position].count;
    /* Chance is judged by how the others differ, allowing for a few being alike, or else by how the passes do. */
    double deviation =
        edge->known && passes >= JSI_MANY ? sqrt(2 * edge->variance / passes) / edge->compute_ns : INFINITY;
    if (others > 2)
        deviation = sqrt(fmax(all->time_squares - own.time_squares - others * time * time, 0) / (others - 2));
    double beyond_core = own.time - time - JSI_MAX_POWER * fmax(own.probe - (all->probe - own.probe) / others, 0);
    bool is_slower = beyond_core >= log(JSI_MIN_PHASE_RATIO) && own.time - time <= log(JSI_MAX_PHASE_RATIO) &&
                     fabs(own.count - (all->count - own.count) / others) <= log1p(JSI_CLEAR_SHARE);
    return (comparison){is_slower, is_slower && beyond_core >= JSI_SURE_DEVIATIONS * deviation, exp(time)};
}

/* A rank may be slow for all of a phase, which its own past cannot show. Where it is clearly slower than the other
 * ranks, their time is its baseline. Being so on several edges is no chance either. */
static void borrow_baselines(const jsi_history *history, const jsi_peers *peers, jsi_baseline *baseline) {
    comparison *each = JSI_NEW(comparison, history->edges.count);
    size_t slower = 0;
    for (size_t i = 0; i < history->edges.count; i++)
        slower += (each[i] = compare_edge(history, peers, baseline, i)).is_slower;
    for (size_t i = 0; i < history->edges.count; i++) {
        jsi_edge_baseline *edge = &baseline->edges.items[i];
        if (each[i].is_sure || (each[i].is_slower && slower >= JSI_MIN_RECURRENCES))
            *edge = (jsi_edge_baseline){.known = true,
                                        .borrowed = true,
                                        .compute_ns = each[i].others_ns,
                                        .variance = edge->known && each[i].is_sure ? edge->variance : 0};
    }
    free(each);
}

/* ---- The whole ---- */

static void find_main_loop(const jsi_history *history, jsi_baseline *baseline) {
    baseline->main_begin_ns = INFINITY;
    baseline->main_end_ns = -INFINITY;
    double segment_begin_ns = history->intervals.count ? history->intervals.items[0].begin_ns : 0;
    JSI_EACH (interval, history->intervals) {
        for (uint32_t at = interval->first_passes; at < interval->end_passes; at++) {
            if (!baseline->edges.items[history->passes.items[at].edge].main) continue;
            baseline->main_begin_ns = JSI_MIN(baseline->main_begin_ns, segment_begin_ns);
            baseline->main_end_ns = interval->end_ns;
            break;
        }
        if (interval->first_passes < interval->end_passes) segment_begin_ns = interval->end_ns;
    }
}

void jsi_find_baseline(const jsi_history *history, const jsi_peers *peers, jsi_baseline *baseline) {
    jsi_need(JSI_RESERVE(baseline->edges, history->edges.count) &&
             JSI_RESERVE(baseline->intervals, history->intervals.count));
    baseline->edges.count = history->edges.count;
    baseline->intervals.count = history->intervals.count;
    baseline->core = jsi_core_find(history);
    find_slowdowns(history, baseline);
    for (size_t i = 0; i < history->edges.count; i++)
        baseline->edges.items[i] = edge_baseline(history, &history->edges.items[i], baseline);
    if (peers && !jsi_quicker_peers(peers, jsi_profile_of(peers, history->rank)))
        borrow_baselines(history, peers, baseline);
    for (size_t i = 0; i < history->intervals.count; i++)
        baseline->intervals.items[i] = interval_baseline(history, peers, baseline, i);
    for (size_t i = 0; i < history->edges.count; i++)
        add_call_baseline(history, &history->edges.items[i], baseline, &baseline->edges.items[i]);
    use_smallest_sizes(history, baseline);
    find_metric_baselines(history, baseline);
    find_main_loop(history, baseline);
}

void jsi_baseline_free(jsi_baseline *baseline) {
    free(baseline->edges.items);
    free(baseline->intervals.items);
}
