#include "aggregate/diagnosis/usual.h"

#include "aggregate/diagnosis/phases.h"
#include "aggregate/math/statistics.h"

#include <math.h>

/* A series is cut into about this many blocks, which evens out single passes and keeps the search short. */
enum { BLOCKS = 32, MIN_BLOCKS = 4, NEIGHBOURHOOD = 5 };
/* Blocks within this many deviations of the calm level are calm. Plain noise then keeps nearly all of them. */
static const double CALM_DEVIATIONS = 4;
/* A third of the steps between normal values are under this many deviations. Steps do not see a change of level, as a
 * spread would, and the small ones do not see a fault's own noise. */
static const double SMALL_STEPS = 1.0 / 3, SMALL_STEP = 0.61;
/* An edge with less of the run than this belongs to start-up, or is otherwise no sign of the main loop. */
static const double MAIN_SHARE = 0.01;
/* Work is shrinking where each quarter of an edge's life takes this many times as long as the next. A fault that ends
 * makes at most two such steps, and the program's noise none. */
enum { QUARTERS = 4 };
static const double SHRINKING_STEP = 1.15;
/* A rank whose computing is within this share, and two deviations, of the usual is not late. */
static const double ON_TIME_SHARE = 0.05;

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

static void add_to_series(series *into, double length_ns, block part) {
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
    return jsi_quantile(sorted, count, JSI_CALM_QUANTILE);
}

/* A mild fault hides in the noise of single blocks, but not in that of their neighbourhoods. */
static void rule_out_raised(double *values, size_t count, double highest, double deviation) {
    double around[BLOCKS + 1];
    for (size_t i = 0; i < count; i++) {
        size_t first = JSI_MIN(jsi_minus_or_zero(i, NEIGHBOURHOOD / 2), count - NEIGHBOURHOOD);
        around[i] = 0;
        for (size_t k = first; k < first + NEIGHBOURHOOD; k++) around[i] += JSI_MIN(values[k], highest) / NEIGHBOURHOOD;
    }
    double highest_around = calm_quantile(around, count) + CALM_DEVIATIONS * deviation / sqrt(NEIGHBOURHOOD);
    for (size_t i = 0; i < count; i++)
        if (around[i] > highest_around && values[i] > highest_around) values[i] = INFINITY;
}

static calm_level calm_of(const series *all) {
    if (!all->count) return (calm_level){0};
    double values[BLOCKS + 1], steps[BLOCKS + 1], extras[BLOCKS + 1];
    values_of(all, values);
    for (size_t i = 1; i < all->count; i++) steps[i - 1] = fabs(values[i] - values[i - 1]);
    double deviation = jsi_quantile(steps, all->count - 1, SMALL_STEPS) / SMALL_STEP;
    /* What a rank can do without at all is never usual, however it varies when it is there. */
    double level = calm_quantile(values, all->count), highest = level == 0 ? 0 : level + CALM_DEVIATIONS * deviation;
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
    if (all->count < QUARTERS) return 0;
    double values[BLOCKS + 1], before = INFINITY, mean = 0, base = 0, squares = 0, count = (double)all->count;
    values_of(all, values);
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        size_t first = quarter * all->count / QUARTERS, end = (quarter + 1) * all->count / QUARTERS;
        double level = 0;
        for (size_t i = first; i < end; i++) level += values[i] / (double)(end - first);
        if (SHRINKING_STEP * level > before) return 0;
        before = level;
    }
    for (size_t i = 0; i < all->count; i++) {
        mean += values[i] / count;
        squares += values[i] * values[i] / count;
        base += all->blocks[i].base / count;
    }
    return (squares - mean * mean) * base;
}

/* Each time is first brought to the core's usual speed, whose changes would hide a mild fault. */
static jsi_usual_edge usual_computing(const jsi_history *history, const jsi_history_edge *edge,
                                      const jsi_usual *usual) {
    series all, as_observed;
    start_series(&all, edge->present_ns);
    start_series(&as_observed, edge->present_ns);
    all.of_computing = true;
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next) {
        const jsi_passes *passes = &history->passes.items[at];
        double factor = 1 + usual->stretches.items[passes->stretch].slowdown;
        add_to_series(&all, passes->stretch_ns, (block){passes->compute_ns / factor, passes->count, passes->spread});
        add_to_series(&as_observed, passes->stretch_ns, (block){passes->compute_ns, passes->count, 0});
    }
    calm_level calm = calm_of(&all);
    /* The calm probe goes with the calm times as they were observed, so anything less was corrected too much. */
    double observed[BLOCKS + 1];
    values_of(&as_observed, observed);
    calm.value = JSI_MAX(calm.value, calm_quantile(observed, as_observed.count));
    double variance = fmax(JSI_MAX(calm.variance, calm.extra), shrinking_variance(&all));
    return (jsi_usual_edge){.known = calm.known, .compute_ns = calm.value, .variance = variance};
}

/* A rank's shortest calls come when it is itself late, and its longest when another rank is. */
static void add_usual_call(const jsi_history *history, const jsi_history_edge *edge, const jsi_usual *usual,
                           jsi_usual_edge *into) {
    series calls, least;
    start_series(&calls, edge->present_ns);
    start_series(&least, edge->present_ns);
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_stretch *stretch = &history->stretches.items[passes->stretch];
        if (usual->stretches.items[passes->stretch].late) continue;
        double held_up_ns = passes->call_ns * usual->stretches.items[passes->stretch].held_up;
        add_to_series(&calls, passes->stretch_ns, (block){passes->call_ns, passes->count, held_up_ns});
        add_to_series(
            &least, passes->stretch_ns,
            (block){passes->count * passes->least_call_ns, passes->count, passes->count * stretch->bytes_per_call});
    }
    calm_level quickest = calm_of(&least), mean = calm_of(&calls);
    into->call_ns = mean.value;
    into->held_up_ns = mean.extra;
    into->least_call_ns = quickest.value;
    into->bytes_per_call = quickest.extra;
    into->call_known = quickest.known;
    into->main = into->known && !(into->borrowed && edge->first == edge->last) &&
                 JSI_MIN(edge->time_ns, edge->present_ns) >= MAIN_SHARE * jsi_history_ns(history);
}

/* A receiver does not know the sizes of its messages. So senders count as larger whatever exceeds the smallest size
 * that is usual on an edge of the program, though each size has its own usual times. */
static void use_smallest_sizes(const jsi_history *history, jsi_usual *usual) {
    jsi_map smallest = {0};
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 0; i < history->edges.count; i++) {
            uint64_t key = (uint64_t)history->edges.items[i].from << 32 | history->edges.items[i].site;
            jsi_usual_edge *edge = &usual->edges.items[i], *found = jsi_map_find(&smallest, key);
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
static void find_slowdowns(const jsi_history *history, jsi_usual *usual) {
    for (size_t first = 0, end; first < history->stretches.count; first = end) {
        jsi_stretch lap;
        end = jsi_history_lap(history, first, &lap);
        double running = jsi_clamp(1 - lap.asleep_ns / JSI_MAX(jsi_outside_ns(&lap), 1), 0, 1);
        for (size_t at = first; at < end; at++)
            usual->stretches.items[at].slowdown = running * jsi_core_slowdown(&usual->core, &lap);
    }
}

static jsi_usual_stretch usual_stretch(const jsi_history *history, const jsi_peers *peers, const jsi_usual *usual,
                                       size_t position) {
    const jsi_stretch *stretch = &history->stretches.items[position];
    jsi_usual_stretch sum = {.slowdown = usual->stretches.items[position].slowdown};
    for (uint32_t at = stretch->first_passes; at < stretch->end_passes; at++) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_usual_edge *edge = &usual->edges.items[passes->edge];
        if (!edge->known) {
            sum.novel_ns += passes->compute_ns;
            continue;
        }
        sum.usual_ns += passes->count * edge->compute_ns;
        sum.observed_ns += passes->compute_ns;
        sum.variance += edge->variance * passes->count * passes->count / passes->timed;
    }
    sum.late = sum.observed_ns > (1 + ON_TIME_SHARE) * sum.usual_ns + 2 * sqrt(sum.variance) ||
               (peers && jsi_peers_were_late(peers, stretch->begin_ns, stretch->end_ns));
    if (peers && stretch->mpi_ns > 0) {
        double late_ns = jsi_peers_core_lateness(peers, stretch->begin_ns, stretch->end_ns) * jsi_stretch_ns(stretch);
        sum.held_up = jsi_clamp((late_ns - JSI_MAX(sum.observed_ns - sum.usual_ns, 0)) / stretch->mpi_ns, 0, 1);
    }
    return sum;
}

enum { DELAY, RECORDER, ASLEEP, PAGING, HELPERS, INSTRUCTIONS, IO, FIGURES };

static double unless_slight(double amount_ns, double length_ns) {
    return amount_ns > JSI_INTERRUPTED_SHARE * length_ns ? amount_ns : 0;
}

static void add_figures(series figures[FIGURES], const jsi_stretch *sum, double work_ns) {
    double length_ns = jsi_stretch_ns(sum);
    add_to_series(&figures[DELAY], length_ns, (block){sum->delay_ns + sum->steal_ns, length_ns, 0});
    add_to_series(&figures[RECORDER], length_ns, (block){sum->recorder_ns, length_ns, 0});
    add_to_series(&figures[ASLEEP], work_ns, (block){unless_slight(sum->asleep_ns, length_ns), work_ns, 0});
    add_to_series(&figures[PAGING], length_ns, (block){unless_slight(jsi_paging_ns(sum), length_ns), work_ns, 0});
    add_to_series(&figures[HELPERS], length_ns, (block){sum->helper_ns, work_ns, 0});
    add_to_series(&figures[INSTRUCTIONS], length_ns, (block){sum->instructions, work_ns, 0});
    add_to_series(&figures[IO], length_ns, (block){sum->io_bytes, work_ns, 0});
}

/* Most figures are 0 throughout in most programs, which spares the search. */
static double usual_figure(const series *all) {
    for (size_t i = 0; i < all->count; i++)
        if (all->blocks[i].amount != 0) return calm_of(all).value;
    return 0;
}

static void find_usual_figures(const jsi_history *history, jsi_usual *usual) {
    series figures[FIGURES];
    double all_work_ns = 0;
    JSI_EACH (work, usual->stretches) all_work_ns += work->usual_ns + work->novel_ns;
    /* Sleeps are cut into blocks of equal work: a long wait says nothing of whether the work sleeps. */
    for (unsigned i = 0; i < FIGURES; i++)
        start_series(&figures[i], i == ASLEEP ? all_work_ns : jsi_history_ns(history));
    for (size_t first = 0, end; first < history->stretches.count; first = end) {
        jsi_stretch sum;
        end = jsi_history_lap(history, first, &sum);
        const jsi_usual_stretch *work = &usual->stretches.items[end - 1];
        add_figures(figures, &sum, work->usual_ns + work->novel_ns);
    }
    usual->delay_share = usual_figure(&figures[DELAY]);
    usual->recorder_share = usual_figure(&figures[RECORDER]);
    usual->asleep_share = fmax(usual_figure(&figures[ASLEEP]), 0);
    usual->paging_share = usual_figure(&figures[PAGING]);
    usual->io_bytes_per_ns = usual_figure(&figures[IO]);
    usual->helper_share = usual_figure(&figures[HELPERS]);
    usual->instructions_per_ns = usual_figure(&figures[INSTRUCTIONS]);
}

void jsi_usual_find(const jsi_history *history, const jsi_peers *peers, jsi_usual *usual) {
    jsi_need(JSI_RESERVE(usual->edges, history->edges.count) &&
             JSI_RESERVE(usual->stretches, history->stretches.count));
    usual->edges.count = history->edges.count;
    usual->stretches.count = history->stretches.count;
    usual->core = jsi_core_find(history);
    find_slowdowns(history, usual);
    for (size_t i = 0; i < history->edges.count; i++)
        usual->edges.items[i] = usual_computing(history, &history->edges.items[i], usual);
    const jsi_profile *profile = peers ? jsi_peers_profile(peers, history->rank) : NULL;
    if (profile && !profile->slower_throughout) jsi_borrow_usual(&peers->phases, history, usual);
    for (size_t i = 0; i < history->stretches.count; i++)
        usual->stretches.items[i] = usual_stretch(history, peers, usual, i);
    for (size_t i = 0; i < history->edges.count; i++)
        add_usual_call(history, &history->edges.items[i], usual, &usual->edges.items[i]);
    use_smallest_sizes(history, usual);
    find_usual_figures(history, usual);
}

void jsi_usual_free(jsi_usual *usual) {
    free(usual->edges.items);
    free(usual->stretches.items);
}
