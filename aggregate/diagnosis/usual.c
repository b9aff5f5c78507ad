#include "aggregate/diagnosis/usual.h"

#include <math.h>

/* A series is cut into about this many blocks, which evens out single passes and keeps the search short. */
enum { BLOCKS = 32, LEAST_BLOCKS = 4 };
/* Blocks within this many deviations of the calm level are calm. Plain noise then keeps nearly all of them. */
static const double CALM_DEVIATIONS = 4;
/* A third of the steps between normal values are under this many deviations. Steps do not see a change of level, as a
 * spread would, and the small ones do not see a fault's own noise. */
static const double SMALL_STEPS = 1.0 / 3, SMALL_STEP = 0.61;
/* An edge with less of the run than this belongs to start-up, or is otherwise no sign of the main loop. */
static const double MAIN_SHARE = 0.01;
/* A rank whose computing is within this share, and two deviations, of the usual is not late. */
static const double ON_TIME_SHARE = 0.05;
/* Interrupts and the hypervisor keep a thread that never sleeps off its core for up to this share of the time. */
static const double INTERRUPTED_SHARE = 0.03;

/* A core is at full speed while the probe is within this share of its usual time. */
static const double FULL_SPEED_MARGIN = 0.1;
enum { LEAST_FULL_SPEED_BLOCKS = BLOCKS / 4 };

/* How much a program feels the probe's slowdown is judged from the lower third of the clearly slow stretches, since
 * a fault may cover the rest. A flickering core makes those look milder than they are, hence the margin. */
enum { LEAST_SLOW_PROBES = 6 };
static const double CLEAR_SLOWDOWN = 0.25, FELT_QUANTILE = 1.0 / 3, REACH_MARGIN = 5, LEAST_REACH = 0.3;

typedef struct {
    double amount, base; /* the block's value is their ratio */
    double extra;        /* a further amount over the same base, wanted for the calm blocks */
} block;

typedef struct {
    block blocks[BLOCKS + 1];
    size_t count;
    double block_ns, filled_ns;
} series;

typedef struct {
    bool known;
    double value, extra;
    double variance; /* of one unit of base */
} calm_level;

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const double *)a, *(const double *)b); }

double jsi_quantile(double *values, size_t count, double share) {
    if (count > 2 * BLOCKS) qsort(values, count, sizeof *values, rising);
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--) values[at] = values[at - 1];
        values[at] = value;
    }
    return count ? values[(size_t)(share * (double)(count - 1))] : 0;
}

static void start_series(series *into, double length_ns) {
    into->count = 0;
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

static calm_level calm_of(const series *all) {
    if (!all->count) return (calm_level){0};
    double values[BLOCKS + 1], steps[BLOCKS + 1], extras[BLOCKS + 1];
    for (size_t i = 0; i < all->count; i++) values[i] = all->blocks[i].amount / all->blocks[i].base;
    for (size_t i = 1; i < all->count; i++) steps[i - 1] = fabs(values[i] - values[i - 1]);
    double deviation = jsi_quantile(steps, all->count - 1, SMALL_STEPS) / SMALL_STEP;
    /* What a rank can do without at all is never usual, however it varies when it is there. */
    double level = jsi_quantile(values, all->count, JSI_CALM_QUANTILE),
           highest = level == 0 ? 0 : level + CALM_DEVIATIONS * deviation;
    size_t calm_count = 0;
    block calm = {0};
    for (const block *each = all->blocks; each < all->blocks + all->count; each++) {
        if (each->amount / each->base > highest) continue;
        calm.amount += each->amount;
        calm.base += each->base;
        extras[calm_count++] = each->extra / each->base;
    }
    if (calm.base <= 0) return (calm_level){0};
    return (calm_level){.known = all->count >= LEAST_BLOCKS,
                        .value = calm.amount / calm.base,
                        .extra = jsi_quantile(extras, calm_count, 0.5),
                        .variance = deviation * deviation * calm.base / (double)calm_count};
}

/* Times when the core was slow are not usual, and their noise would hide a mild fault. They count only where the
 * other times are too few, or are themselves a fault's. */
static jsi_usual_edge usual_computing(const jsi_history *history, const jsi_history_edge *edge, double probe_ns) {
    series all, at_full_speed;
    start_series(&all, edge->present_ns);
    start_series(&at_full_speed, edge->present_ns);
    for (uint32_t at = edge->first; at != JSI_NO_PASSES; at = history->passes.items[at].next) {
        const jsi_passes *passes = &history->passes.items[at];
        block part = {passes->compute_ns, passes->count, passes->spread};
        add_to_series(&all, passes->stretch_ns, part);
        if (history->stretches.items[passes->stretch].probe_ns <= (1 + FULL_SPEED_MARGIN) * probe_ns)
            add_to_series(&at_full_speed, passes->stretch_ns, part);
    }
    calm_level calm = calm_of(&all);
    if (at_full_speed.count >= LEAST_FULL_SPEED_BLOCKS) {
        calm_level fast = calm_of(&at_full_speed);
        if (fast.known && fast.value < calm.value) calm = fast;
    }
    return (jsi_usual_edge){
        .known = calm.known, .compute_ns = calm.value, .variance = JSI_MAX(calm.variance, calm.extra)};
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
        add_to_series(&calls, passes->stretch_ns, (block){passes->call_ns, passes->count, 0});
        add_to_series(
            &least, passes->stretch_ns,
            (block){passes->count * passes->least_call_ns, passes->count, passes->count * stretch->bytes_per_call});
    }
    calm_level quickest = calm_of(&least);
    into->call_ns = calm_of(&calls).value;
    into->least_call_ns = quickest.value;
    into->bytes_per_call = quickest.extra;
    into->call_known = quickest.known;
    into->main = into->known && JSI_MIN(edge->time_ns, edge->present_ns) >= MAIN_SHARE * jsi_history_ns(history);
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

static jsi_usual_stretch usual_stretch(const jsi_history *history, const jsi_peers *peers, const jsi_usual *usual,
                                       const jsi_stretch *stretch) {
    jsi_usual_stretch sum = {0};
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
    return sum;
}

enum { DELAY, ASLEEP, PAGING, HELPERS, INSTRUCTIONS, IO, FIGURES };

static double unless_slight(double amount_ns, double length_ns) {
    return amount_ns > INTERRUPTED_SHARE * length_ns ? amount_ns : 0;
}

static void add_figures(series figures[FIGURES], const jsi_stretch *sum, double work_ns) {
    double length_ns = jsi_stretch_ns(sum);
    add_to_series(&figures[DELAY], length_ns, (block){sum->delay_ns + sum->steal_ns, length_ns, 0});
    add_to_series(&figures[ASLEEP], length_ns, (block){unless_slight(sum->asleep_ns, length_ns), work_ns, 0});
    add_to_series(&figures[PAGING], length_ns, (block){unless_slight(jsi_paging_ns(sum), length_ns), work_ns, 0});
    add_to_series(&figures[HELPERS], length_ns, (block){sum->helper_ns, work_ns, 0});
    add_to_series(&figures[INSTRUCTIONS], length_ns, (block){sum->instructions, work_ns, 0});
    add_to_series(&figures[IO], length_ns, (block){sum->io_bytes, work_ns, 0});
}

/* Blocks would blur a core that flickers between fast and slow, so this looks at single stretches. */
static double usual_probe_ns(const jsi_history *history) {
    double probes_ns[2 * BLOCKS];
    size_t count = 0, stride = history->stretches.count / JSI_COUNT(probes_ns) + 1;
    for (size_t at = 0; at < history->stretches.count; at += stride)
        if (history->stretches.items[at].probe_ns > 0) probes_ns[count++] = history->stretches.items[at].probe_ns;
    return jsi_quantile(probes_ns, count, JSI_CALM_QUANTILE);
}

/* A chain of dependent instructions hardly feels a neighbour on its core. It shows as stretches with a slow probe and
 * the usual computing, and then the probe explains little. */
static double probe_reach(const jsi_history *history, const jsi_usual *usual) {
    double felt[2 * BLOCKS];
    size_t count = 0;
    for (size_t at = 0; at < history->stretches.count && count < JSI_COUNT(felt) && usual->probe_ns > 0; at++) {
        const jsi_usual_stretch *work = &usual->stretches.items[at];
        double slowdown = history->stretches.items[at].probe_ns / usual->probe_ns - 1;
        if (slowdown > CLEAR_SLOWDOWN && work->usual_ns > 0)
            felt[count++] = (work->observed_ns / work->usual_ns - 1) / slowdown;
    }
    if (count < LEAST_SLOW_PROBES) return JSI_PROBE_REACH;
    return jsi_clamp(REACH_MARGIN * jsi_quantile(felt, count, FELT_QUANTILE), LEAST_REACH, JSI_PROBE_REACH);
}

static void find_usual_figures(const jsi_history *history, jsi_usual *usual) {
    series figures[FIGURES];
    for (unsigned i = 0; i < FIGURES; i++) start_series(&figures[i], jsi_history_ns(history));
    for (size_t first = 0, end; first < history->stretches.count; first = end) {
        jsi_stretch sum;
        end = jsi_history_lap(history, first, &sum);
        const jsi_usual_stretch *work = &usual->stretches.items[end - 1];
        add_figures(figures, &sum, work->usual_ns + work->novel_ns);
    }
    usual->delay_share = calm_of(&figures[DELAY]).value;
    usual->asleep_share = fmax(calm_of(&figures[ASLEEP]).value, 0);
    usual->paging_share = calm_of(&figures[PAGING]).value;
    usual->io_bytes_per_ns = calm_of(&figures[IO]).value;
    usual->helper_share = calm_of(&figures[HELPERS]).value;
    usual->instructions_per_ns = calm_of(&figures[INSTRUCTIONS]).value;
    usual->probe_reach = probe_reach(history, usual);
}

void jsi_usual_find(const jsi_history *history, const jsi_peers *peers, jsi_usual *usual) {
    jsi_need(JSI_RESERVE(usual->edges, history->edges.count) &&
             JSI_RESERVE(usual->stretches, history->stretches.count));
    usual->edges.count = usual->stretches.count = 0;
    usual->probe_ns = usual_probe_ns(history);
    JSI_EACH (edge, history->edges)
        usual->edges.items[usual->edges.count++] = usual_computing(history, edge, usual->probe_ns);
    JSI_EACH (stretch, history->stretches)
        usual->stretches.items[usual->stretches.count++] = usual_stretch(history, peers, usual, stretch);
    for (size_t i = 0; i < history->edges.count; i++)
        add_usual_call(history, &history->edges.items[i], usual, &usual->edges.items[i]);
    use_smallest_sizes(history, usual);
    find_usual_figures(history, usual);
}

void jsi_usual_free(jsi_usual *usual) {
    free(usual->edges.items);
    free(usual->stretches.items);
}
