#include "aggregate/diagnosis/core.h"

#include "aggregate/math/statistics.h"

/* Near intervals are compared, since few such pairs straddle the edge of a fault. */
enum { FURTHEST_PAIR = 8, MAX_PAIRS = 512 };

/* As logarithms. NAN where the interval does not tell. */
typedef struct {
    double probe, computing;
} speed;

static double calm_probe_ns(const jsi_history *history) {
    double probes_ns[64];
    size_t count = 0, stride = history->intervals.count / JSI_COUNT(probes_ns) + 1;
    for (size_t at = 0; at < history->intervals.count; at += stride)
        if (history->intervals.items[at].probe_ns > 0) probes_ns[count++] = history->intervals.items[at].probe_ns;
    return jsi_quantile(probes_ns, count, JSI_BASELINE_QUANTILE);
}

static speed speed_in(const jsi_history *history, const jsi_interval *interval) {
    double mean_ns = 0, observed_ns = 0;
    for (uint32_t at = interval->first_passes; at < interval->end_passes; at++) {
        const jsi_passes *passes = &history->passes.items[at];
        const jsi_history_edge *edge = &history->edges.items[passes->edge];
        if (edge->first == edge->last) continue;
        mean_ns += passes->count * edge->compute_ns / edge->count;
        observed_ns += passes->compute_ns;
    }
    double off_core_ns = interval->delay_ns + interval->steal_ns + fmax(interval->asleep_ns, 0);
    if (interval->steady_probe_ns == 0 || off_core_ns >= 2 * JSI_NOISE_SHARE * observed_ns) return (speed){NAN, NAN};
    return (speed){log(interval->steady_probe_ns), log(observed_ns / mean_ns)};
}

static double probes_range(const jsi_history *history) {
    double least_ns = INFINITY, most_ns = 0;
    JSI_EACH (interval, history->intervals) {
        if (interval->steady_probe_ns > 0) least_ns = JSI_MIN(least_ns, interval->steady_probe_ns);
        most_ns = JSI_MAX(most_ns, interval->steady_probe_ns);
    }
    return most_ns > 0 ? log(most_ns / least_ns) : 0;
}

/* Returns how many. Their median is moved by neither faults nor phases. */
static size_t find_slopes(const jsi_history *history, double slopes[MAX_PAIRS]) {
    if (probes_range(history) < JSI_UNEVEN_SHARE) return 0;
    speed recent[FURTHEST_PAIR];
    size_t count = 0;
    for (size_t at = 0; at < history->intervals.count && count + FURTHEST_PAIR <= MAX_PAIRS; at++) {
        speed now = speed_in(history, &history->intervals.items[at]);
        for (const speed *before = recent; before < recent + JSI_MIN(at, FURTHEST_PAIR); before++)
            if (fabs(now.probe - before->probe) > JSI_UNEVEN_SHARE)
                slopes[count++] = (now.computing - before->computing) / (now.probe - before->probe);
        recent[at % FURTHEST_PAIR] = now;
    }
    return count;
}

/* Where the data do not say, a program is taken to feel a slow core as the probe does. */
jsi_core jsi_core_find(const jsi_history *history) {
    double slopes[MAX_PAIRS];
    size_t count = find_slopes(history, slopes);
    return (jsi_core){calm_probe_ns(history),
                      count < JSI_MANY ? 1 : jsi_clamp(jsi_quantile(slopes, count, 0.5), 0, JSI_MAX_POWER)};
}

double jsi_core_slowdown(const jsi_core *core, const jsi_interval *interval) {
    if (core->probe_ns == 0 || interval->steady_probe_ns == 0) return 0;
    if (core->power == 1) return interval->steady_probe_ns / core->probe_ns - 1;
    return powf((float)(interval->steady_probe_ns / core->probe_ns), (float)core->power) - 1;
}
