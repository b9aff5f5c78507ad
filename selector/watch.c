#include "selector/watch.h"

#include <math.h>

enum {
    LEARNING_EPOCHS = 5, /* before anything counts as unusual */
    SLOW_EPOCHS = 3,     /* in a row, so that a blip does not promote */
    CALM_EPOCHS = 10,    /* in a row end a slow episode */
};
/* Healthy ranks stray by a few per cent from epoch to epoch. No amount of noise excuses a quarter of the time. */
static const double MIN_DEPARTURE = 0.06, NOISE_MULTIPLE = 4, SURE_DEPARTURE = 0.25;
/* Lower for what the machine does not explain, since that has to hold for several epochs in a row. */
static const double UNEXPLAINED_MULTIPLE = 2.5;
/* Programs feel from none to twice this multiple of the probe's slowdown. That guess weighs as much as one epoch with a
 * slowdown of a tenth, and some doubt always remains. */
static const double GUESSED_REACH = 0.8, GUESS_WEIGHT = 0.01, MIN_DOUBT = 0.1;
/* The baseline follows calm epochs within a second, and a lasting change within a minute. */
static const double CALM_WEIGHT = 1.0 / 8, UNUSUAL_WEIGHT = 1.0 / 300, NOISE_WEIGHT = 1.0 / 30;
/* One interval of computing is a stall when it is this long, and this many times the longest so far. */
static const double STALL_NS = 200e6, STALL_MULTIPLE = 4;
/* While one slow episode lasts, the pause between promotions doubles from the first to the last. */
static const uint64_t FIRST_PAUSE_NS = 2 * JSI_S, LAST_PAUSE_NS = 600 * JSI_S;

typedef struct {
    double baseline_ns, extra_compute_ns, extra_call_ns;
    double novel_ns; /* computing that has no baseline yet */
} comparison;

/* Null when memory is short. */
static jsi_baseline_pass *baseline_of(jsi_watch *watch, const jsi_edge_sum *edge) {
    uint64_t position = jsi_map_get(&watch->positions, jsi_edge_id(edge));
    if (!position && JSI_RESERVE(watch->baseline, watch->baseline.count + 1) &&
        jsi_map_put(&watch->positions, jsi_edge_id(edge), watch->baseline.count + 1))
        position = ++watch->baseline.count;
    return position ? &watch->baseline.items[position - 1] : NULL;
}

static comparison compare(jsi_watch *watch, const jsi_epoch *epoch) {
    comparison result = {0};
    JSI_EACH (edge, epoch->edges) {
        const jsi_baseline_pass *baseline = baseline_of(watch, edge);
        if (!baseline || edge->flags & JSI_EDGE_WAITING) continue;
        if (baseline->epochs < 2) {
            result.novel_ns += edge->compute_ns;
            continue;
        }
        result.baseline_ns += baseline->compute_ns * (double)edge->count;
        result.extra_compute_ns += edge->compute_ns - baseline->compute_ns * (double)edge->count;
        result.extra_call_ns += edge->call_ns - baseline->call_ns * (double)edge->count;
    }
    return result;
}

static void learn(jsi_watch *watch, const jsi_epoch *epoch, double weight) {
    JSI_EACH (edge, epoch->edges) {
        jsi_baseline_pass *baseline = baseline_of(watch, edge);
        if (!baseline || !edge->count) continue;
        baseline->epochs++;
        /* An edge's first passes touch new memory and cold caches, so its second epoch replaces them. */
        baseline->passes = (baseline->epochs > 2 ? baseline->passes : 0) + (double)edge->count;
        double step = baseline->epochs <= LEARNING_EPOCHS ? (double)edge->count / baseline->passes : weight;
        baseline->compute_ns += step * (edge->compute_ns / (double)edge->count - baseline->compute_ns);
        baseline->call_ns += step * (edge->call_ns / (double)edge->count - baseline->call_ns);
        if (baseline->epochs > 1) watch->longest_compute_ns = fmax(watch->longest_compute_ns, baseline->compute_ns);
    }
}

static double probe_ns_of(const jsi_epoch *epoch) {
    return epoch->metrics[JSI_PROBES] ? (double)epoch->metrics[JSI_PROBE_NS] / (double)epoch->metrics[JSI_PROBES] : 0;
}

static double probe_slowdown(const jsi_watch *watch, const jsi_epoch *epoch) {
    return probe_ns_of(epoch) > 0 && watch->baseline_probe_ns > 0 ? probe_ns_of(epoch) / watch->baseline_probe_ns - 1
                                                                  : 0;
}

static double off_core_ns(const jsi_epoch *epoch) {
    return (double)(epoch->metrics[JSI_RUN_DELAY_NS] + epoch->metrics[JSI_STEAL_NS]);
}

/* The most of a slowdown that the machine may account for. Stacks would add nothing to that. */
static double explained_ns(const jsi_watch *watch, const jsi_epoch *epoch, double baseline_ns) {
    double slowdown = probe_slowdown(watch, epoch), weight = watch->probe_squares + GUESS_WEIGHT;
    double reach = (watch->probe_products + GUESS_WEIGHT * GUESSED_REACH) / weight;
    double doubt = fmax(GUESSED_REACH * sqrt(GUESS_WEIGHT / weight), MIN_DOUBT);
    return off_core_ns(epoch) + baseline_ns * (fmax(reach, 0) * slowdown + doubt * fabs(slowdown));
}

/* The probe's baseline moves as the passes' does, so that both stand for the same speed of the core. */
static void learn_probe(jsi_watch *watch, const jsi_epoch *epoch, const comparison *seen, double weight) {
    double slowdown = probe_slowdown(watch, epoch);
    if (!watch->slow_in_a_row && off_core_ns(epoch) < MIN_DEPARTURE * seen->baseline_ns) {
        double felt = jsi_clamp(seen->extra_compute_ns / seen->baseline_ns, -2 * fabs(slowdown), 2 * fabs(slowdown));
        watch->probe_squares += slowdown * slowdown - NOISE_WEIGHT * watch->probe_squares;
        watch->probe_products += slowdown * felt - NOISE_WEIGHT * watch->probe_products;
    }
    if (watch->busy_epochs < LEARNING_EPOCHS) weight = 1.0 / JSI_MAX(watch->busy_epochs, 1);
    if (watch->baseline_probe_ns == 0) weight = 1;
    if (probe_ns_of(epoch) > 0) watch->baseline_probe_ns += weight * (probe_ns_of(epoch) - watch->baseline_probe_ns);
}

/* How much more of the time than at the baseline went asleep or in the kernel. Unlike speed, that has little noise. */
static double counted_surplus(jsi_watch *watch, const jsi_epoch *epoch) {
    const uint64_t *metrics = epoch->metrics;
    uint64_t length_ns = JSI_MAX(epoch->end_ns - epoch->begin_ns, 1);
    uint64_t awake_ns = metrics[JSI_MAIN_CPU_NS] + metrics[JSI_RUN_DELAY_NS] + metrics[JSI_STEAL_NS];
    double share = (double)(jsi_minus_or_zero(length_ns, awake_ns) + metrics[JSI_SYSTEM_NS]) / (double)length_ns;
    double surplus = share - watch->baseline_counted;
    if (watch->busy_epochs < LEARNING_EPOCHS)
        watch->baseline_counted = share;
    else
        watch->baseline_counted += (surplus < MIN_DEPARTURE ? CALM_WEIGHT : UNUSUAL_WEIGHT) * surplus;
    return surplus;
}

static bool may_promote(jsi_watch *watch, uint64_t now_ns) {
    if (now_ns < watch->promotable_at_ns) return false;
    watch->pause_ns = JSI_MIN(JSI_MAX(2 * watch->pause_ns, FIRST_PAUSE_NS), LAST_PAUSE_NS);
    watch->promotable_at_ns = now_ns + JSI_PROMOTION_NS + watch->pause_ns;
    return true;
}

static void count_episode(jsi_watch *watch, bool slow, uint64_t now_ns) {
    watch->slow_in_a_row = slow ? watch->slow_in_a_row + 1 : 0;
    watch->calm_in_a_row = slow ? 0 : watch->calm_in_a_row + 1;
    if (watch->calm_in_a_row != CALM_EPOCHS) return;
    watch->pause_ns = 0;
    watch->promotable_at_ns = JSI_MIN(watch->promotable_at_ns, now_ns);
}

/* A lasting slowdown is not noise, so only epochs outside one count, and an outlier only up to the bar. */
static void learn_noise(const jsi_watch *watch, double *noise, double share, double bar) {
    double weight = fmax(NOISE_WEIGHT, 1.0 / (watch->busy_epochs + LEARNING_EPOCHS));
    if (watch->slow_in_a_row < SLOW_EPOCHS) *noise += weight * (fmin(share, bar) - *noise);
}

/* For an epoch in which passes ended. Returns its departure. */
static double watch_passes(jsi_watch *watch, const jsi_epoch *epoch) {
    bool learnt = watch->busy_epochs >= LEARNING_EPOCHS;
    /* Passes that end now may have begun in earlier epochs. */
    double length_ns = (double)JSI_MAX(epoch->end_ns - watch->idle_since_ns, 1);
    comparison seen = compare(watch, epoch);
    double extra = seen.extra_compute_ns / length_ns;
    double departure = fmax(fabs(extra), fabs(seen.extra_call_ns) / length_ns);
    double bar = fmax(MIN_DEPARTURE, NOISE_MULTIPLE * watch->noise);
    if (!learnt || departure <= bar) departure = 0;

    double unexplained = extra - explained_ns(watch, epoch, seen.baseline_ns) / length_ns;
    double slow_bar = jsi_clamp(UNEXPLAINED_MULTIPLE * watch->unexplained_noise, MIN_DEPARTURE, SURE_DEPARTURE);
    bool counted = fmin(counted_surplus(watch, epoch), extra + seen.novel_ns / length_ns) > MIN_DEPARTURE;
    count_episode(watch, learnt && (counted || unexplained > slow_bar), epoch->end_ns);

    double weight = departure > 0 || watch->slow_in_a_row ? UNUSUAL_WEIGHT : CALM_WEIGHT;
    learn(watch, epoch, weight);
    learn_probe(watch, epoch, &seen, weight);
    watch->busy_epochs++;
    watch->idle_since_ns = epoch->end_ns;
    learn_noise(watch, &watch->noise, fabs(extra), bar);
    /* What the machine explains is reckoned generously, so only the slow side is noise, and it counts for both. */
    learn_noise(watch, &watch->unexplained_noise, 2 * fmax(unexplained, 0), 2 * slow_bar);
    return departure;
}

jsi_verdict jsi_watch_epoch(jsi_watch *watch, const jsi_epoch *epoch, uint64_t computing_ns) {
    bool stalled = watch->busy_epochs >= LEARNING_EPOCHS &&
                   (double)computing_ns > fmax(STALL_NS, STALL_MULTIPLE * watch->longest_compute_ns);
    jsi_verdict verdict = {.departure = epoch->edges.count ? watch_passes(watch, epoch) : 0};
    verdict.promote = (stalled || watch->slow_in_a_row >= SLOW_EPOCHS) && may_promote(watch, epoch->end_ns);
    return verdict;
}

void jsi_watch_free(jsi_watch *watch) {
    jsi_map_free(&watch->positions);
    free(watch->baseline.items);
    *watch = (jsi_watch){0};
}
