#include "aggregate/diagnosis/bursts.h"

#include <math.h>

enum { MIN_RECURRENCES = 3, MAX_LULL_STRETCHES = 100 };

/* The share of the time that a sign must exceed to go on. What the OS counts is less noisy than what is inferred. */
static const double BARS[JSI_SIGNS] = {
    [JSI_SIGN_WORK] = 0.04,    [JSI_SIGN_SLOW_CORE] = 0.04,    [JSI_SIGN_DELAY] = JSI_MIN_BAR,
    [JSI_SIGN_SLEEP] = 0.03,   [JSI_SIGN_PAGES] = JSI_MIN_BAR, [JSI_SIGN_STOPPED] = 0.03,
    [JSI_SIGN_TRANSFER] = 0.04};
/* The bar rises by these shares of the passes' own noise, and of a change that all ranks had. */
static const double NOISE_BAR = 0.3, COMMON_BAR = 0.1;
/* A burst is over after this long under the bar. */
static const double LONGEST_LULL_NS = 1e9;
/* What is under this share of a burst's strength is its fringe, unless the fringe holds this much of the burst. */
static const double FRINGE_STRENGTH = 0.42, FRINGE_SHARE = 0.3;
/* Bursts recur when their gaps and sizes are alike within this factor, and they take this share of their span. */
static const double ALIKE = 3.5, MIN_RECURRING_SHARE = 0.01;
/* Chance does not make an excess of this many deviations. Work of random length has a long tail, so on top of that
 * it takes this many times a pass' variance over its mean. */
static const double SURE_DEVIATIONS = 5, TAIL_SCALES = 15;
/* Work that its samples must bear out needs only this many. */
static const double LIKELY_DEVIATIONS = 2;
/* However much a program sleeps, this share of its passes' noise is taken to lie in their running. */
static const double MIN_RUNNING_SHARE = 0.4;

/* Whether the sign rests on comparing passes alone, and so shares their noise. */
static bool is_inferred(const jsi_examined *rank, jsi_sign sign) {
    return sign == JSI_SIGN_WORK || sign == JSI_SIGN_SLOW_CORE ||
           (sign == JSI_SIGN_SLEEP && jsi_sleeps_by_design(&rank->usual));
}

/* Sleep is counted exactly, so a sleeping program's other signs have only the noise of its running part. */
static double variance_at(const jsi_search *in, size_t at) {
    double running = in->sign == JSI_SIGN_SLEEP ? 1 : JSI_MAX(1 - in->rank->usual.asleep_share, MIN_RUNNING_SHARE);
    return running * running * in->rank->excess.items[at].variance;
}

/* A slow core counts only as far as the computing did take longer. */
static double amount_at(const jsi_search *in, size_t at) {
    double work_ns = in->sign == JSI_SIGN_SLOW_CORE ? jsi_sign_ns(in->rank, at, JSI_SIGN_WORK) : 0;
    return jsi_sign_ns(in->rank, at, in->sign) + JSI_MIN(work_ns, 0);
}

static double score_at(const jsi_search *in, size_t at, double least_bar) {
    const jsi_excess *excess = &in->rank->excess.items[at];
    double length_ns = jsi_stretch_ns(&in->rank->history.stretches.items[at]), bar_ns = BARS[in->sign] * length_ns;
    if (is_inferred(in->rank, in->sign) && !in->doubtful) bar_ns += NOISE_BAR * sqrt(variance_at(in, at));
    if ((in->sign == JSI_SIGN_WORK && !in->doubtful) || in->sign == JSI_SIGN_SLEEP)
        bar_ns += COMMON_BAR * excess->common_ns;
    return amount_at(in, at) - JSI_MAX(bar_ns, least_bar * length_ns);
}

/* The next run of stretches from `at` on that scores most over the bar. It is empty where there is none. */
static jsi_burst next_burst(const jsi_search *in, size_t at, size_t end, double least_bar) {
    const jsi_stretch *stretches = in->rank->history.stretches.items;
    while (at < end &&
           (amount_at(in, at) <= BARS[in->sign] * jsi_stretch_ns(&stretches[at]) || score_at(in, at, least_bar) <= 0))
        at++;
    jsi_burst found = {at, at, 0};
    for (double score = 0, best = 0, sum_ns = 0; at < end; at++) {
        score += score_at(in, at, least_bar);
        sum_ns += amount_at(in, at);
        if (score > best) {
            best = score;
            found = (jsi_burst){found.first, at + 1, sum_ns};
        } else if (score <= 0 || at > found.end + MAX_LULL_STRETCHES ||
                   stretches[at].end_ns - stretches[found.end - 1].end_ns > LONGEST_LULL_NS) {
            break;
        }
    }
    if (found.end == found.first) found.first = found.end = end;
    return found;
}

/* The share of the time at which most of the burst's excess came. */
static double strength_of(const jsi_search *in, jsi_burst of) {
    double weighted = 0, weight = 0;
    for (size_t at = of.first; at < of.end; at++) {
        double amount_ns = JSI_MAX(amount_at(in, at), 0);
        weighted += amount_ns * amount_ns / jsi_stretch_ns(&in->rank->history.stretches.items[at]);
        weight += amount_ns;
    }
    return weight > 0 ? weighted / weight : 0;
}

/* A strong fault would otherwise take in the mild noise before and after it. */
static void add_without_fringe(jsi_search *in, jsi_burst whole) {
    size_t before = in->bursts.count;
    double bar = FRINGE_STRENGTH * strength_of(in, whole), kept_ns = 0;
    for (jsi_burst core = {.end = whole.first}; (core = next_burst(in, core.end, whole.end, bar)).first < whole.end;) {
        JSI_PUSH(in->bursts, core);
        kept_ns += core.sum_ns;
    }
    if (kept_ns >= (1 - FRINGE_SHARE) * whole.sum_ns) return;
    in->bursts.count = before;
    JSI_PUSH(in->bursts, whole);
}

void jsi_find_bursts(jsi_search *in) {
    size_t count = in->rank->excess.count;
    in->bursts.count = 0;
    for (jsi_burst found = {0}; (found = next_burst(in, found.end, count, 0)).first < count;)
        add_without_fringe(in, found);
}

static double begin_of(const jsi_search *in, const jsi_burst *of) {
    return in->rank->history.stretches.items[of->first].begin_ns;
}
static double end_of(const jsi_search *in, const jsi_burst *of) {
    return in->rank->history.stretches.items[of->end - 1].end_ns;
}
static double gap_before(const jsi_search *in, const jsi_burst *of) { return begin_of(in, of) - end_of(in, of - 1); }

bool jsi_are_alike(double a, double b) { return a <= ALIKE * b && b <= ALIKE * a; }

/* How many bursts from `first` on recur like a period. */
static size_t recurring_count(const jsi_search *in, const jsi_burst *first) {
    const jsi_burst *next = first + 1, *end = in->bursts.items + in->bursts.count;
    double sum_ns = first->sum_ns;
    for (; next < end; next++) {
        double so_far = (double)(next - first), period_ns = begin_of(in, next) - begin_of(in, next - 1);
        if (!jsi_are_alike(next->sum_ns, sum_ns / so_far)) break;
        if (so_far > 1 && !jsi_are_alike(period_ns, (begin_of(in, next - 1) - begin_of(in, first)) / (so_far - 1)))
            break;
        sum_ns += next->sum_ns;
    }
    bool matters = sum_ns >= MIN_RECURRING_SHARE * (end_of(in, next - 1) - begin_of(in, first));
    return next - first >= MIN_RECURRENCES && matters ? (size_t)(next - first) : 1;
}

static double sum_of(const jsi_burst *first, const jsi_burst *end) {
    double sum_ns = 0;
    while (first < end) sum_ns += first++->sum_ns;
    return sum_ns;
}

/* The smaller of two parts has to make up for the gap. */
size_t jsi_joined_count(const jsi_search *in, const jsi_burst *first) {
    const jsi_burst *next = first + recurring_count(in, first), *end = in->bursts.items + in->bursts.count;
    double before_ns = sum_of(first, next);
    for (size_t more; next < end && gap_before(in, next) < JSI_SHORTEST_GAP_NS; next += more) {
        more = recurring_count(in, next);
        double after_ns = sum_of(next, next + more), gap_ns = gap_before(in, next);
        double before_length_ns = end_of(in, next - 1) - begin_of(in, first),
               after_length_ns = end_of(in, next + more - 1) - begin_of(in, next);
        *(before_ns < after_ns ? &before_length_ns : &after_length_ns) += gap_ns;
        if (!jsi_are_alike(before_ns / before_length_ns, after_ns / after_length_ns)) break;
        before_ns += after_ns;
    }
    return (size_t)(next - first);
}

/* The gaps count too: picking the high points out of noise proves nothing. */
bool jsi_is_beyond_chance(const jsi_search *in, const jsi_burst *first, size_t count) {
    if (!is_inferred(in->rank, in->sign)) return true;
    double sum_ns = 0, variance = 0, usual_ns = 0, doubt_ns = 0;
    for (size_t at = first->first; at < first[count - 1].end; at++) {
        sum_ns += amount_at(in, at);
        variance += variance_at(in, at);
        usual_ns += in->rank->excess.items[at].usual_ns;
        if (in->sign == JSI_SIGN_WORK) doubt_ns += jsi_clamp(amount_at(in, at), 0, in->rank->excess.items[at].doubt_ns);
    }
    if (usual_ns <= 0) return false;
    if (in->doubtful) return sum_ns > LIKELY_DEVIATIONS * sqrt(variance);
    return doubt_ns < JSI_MAX_DOUBT * sum_ns &&
           sum_ns - doubt_ns > SURE_DEVIATIONS * sqrt(variance) + TAIL_SCALES * variance / usual_ns;
}
