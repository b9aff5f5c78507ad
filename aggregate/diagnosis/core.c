#include "aggregate/diagnosis/core.h"

#include "aggregate/math/statistics.h"

#include <math.h>

/* A chain of dependent instructions hardly feels a neighbour on its core. Where the data do not say, a program is taken
 * to feel it as the probe does. */
static const double GUESSED_POWER = 1;
/* Neighbours differ in what they take from a core, so the probe's reach goes by the upper slopes, with a margin. */
static const double UPPER_QUANTILE = 0.75, REACH_MARGIN = 1.3, MIN_REACH = 0.3;
/* Near stretches are compared, where their probes differ by this much. Few such pairs straddle a fault's edge. */
static const double CLEAR_STEP = 0.15;
enum { FURTHEST_PAIR = 8, MIN_PAIRS = 8, MAX_PAIRS = 512 };
/* A stretch tells of the core's speed only if it was off its core for less than this share of its computing. */
static const double MAX_OFF_CORE = 0.08;

/* As logarithms. NAN where the stretch does not tell. */
typedef struct {
    double probe, computing;
} speed;

static double probe_at_quantile(const jsi_history *history, double share) {
    double probes_ns[64];
    size_t count = 0, stride = history->stretches.count / JSI_COUNT(probes_ns) + 1;
    for (size_t at = 0; at < history->stretches.count; at += stride)
        if (history->stretches.items[at].probe_ns > 0) probes_ns[count++] = history->stretches.items[at].probe_ns;
    return jsi_quantile(probes_ns, count, share);
}

static speed speed_in(const jsi_history *history, const jsi_stretch *stretch) {
    double mean_ns = 0, observed_ns = 0;
    for (uint32_t at = stretch->first_passes; at < stretch->end_passes; at++) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_history_edge *edge = &history->edges.items[passes->edge];
        if (edge->first == edge->last) continue;
        mean_ns += passes->count * edge->compute_ns / edge->count;
        observed_ns += passes->compute_ns;
    }
    double off_core_ns = stretch->delay_ns + stretch->steal_ns + fmax(stretch->asleep_ns, 0);
    if (stretch->steady_probe_ns == 0 || off_core_ns >= MAX_OFF_CORE * observed_ns) return (speed){NAN, NAN};
    return (speed){log(stretch->steady_probe_ns), log(observed_ns / mean_ns)};
}

static double probes_range(const jsi_history *history) {
    double least_ns = INFINITY, most_ns = 0;
    JSI_EACH (stretch, history->stretches) {
        if (stretch->steady_probe_ns > 0) least_ns = JSI_MIN(least_ns, stretch->steady_probe_ns);
        most_ns = JSI_MAX(most_ns, stretch->steady_probe_ns);
    }
    return most_ns > 0 ? log(most_ns / least_ns) : 0;
}

/* Returns how many. Their median is moved by neither faults nor phases. */
static size_t find_slopes(const jsi_history *history, double slopes[MAX_PAIRS]) {
    if (probes_range(history) < CLEAR_STEP) return 0;
    speed recent[FURTHEST_PAIR];
    size_t count = 0;
    for (size_t at = 0; at < history->stretches.count && count + FURTHEST_PAIR <= MAX_PAIRS; at++) {
        speed now = speed_in(history, &history->stretches.items[at]);
        for (const speed *before = recent; before < recent + JSI_MIN(at, FURTHEST_PAIR); before++)
            if (fabs(now.probe - before->probe) > CLEAR_STEP)
                slopes[count++] = (now.computing - before->computing) / (now.probe - before->probe);
        recent[at % FURTHEST_PAIR] = now;
    }
    return count;
}

static double power_at_quantile(double *slopes, size_t count, double share) {
    return count < MIN_PAIRS ? GUESSED_POWER : jsi_clamp(jsi_quantile(slopes, count, share), 0, JSI_MAX_POWER);
}

jsi_core jsi_core_find(const jsi_history *history) {
    double slopes[MAX_PAIRS];
    size_t count = find_slopes(history, slopes);
    jsi_core core = {.probe_ns = probe_at_quantile(history, JSI_CALM_QUANTILE),
                     .power = power_at_quantile(slopes, count, 0.5)};
    core.reach = MIN_REACH + REACH_MARGIN * power_at_quantile(slopes, count, UPPER_QUANTILE);
    core.middle_slowdown = jsi_core_slowdown(&core, &(jsi_stretch){.steady_probe_ns = probe_at_quantile(history, 0.5)});
    return core;
}

double jsi_core_slowdown(const jsi_core *core, const jsi_stretch *stretch) {
    if (core->probe_ns == 0 || stretch->steady_probe_ns == 0) return 0;
    return pow(stretch->steady_probe_ns / core->probe_ns, core->power) - 1;
}
