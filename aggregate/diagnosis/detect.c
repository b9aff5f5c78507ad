#include "aggregate/diagnosis/detect.h"

#include "aggregate/math/bursts.h"
#include "aggregate/math/statistics.h"

enum { MAX_EPISODES = 32 };

typedef struct {
    size_t first, end; /* intervals */
    double sum_ns;
} burst;

typedef JSI_ARRAY(burst) burst_list;

/* The search for one symptom. */
typedef struct {
    const jsi_attributed *rank;
    const jsi_detection *how;
    jsi_symptom symptom;
    bool tentative;      /* for work that needs its samples to bear it out, and so has lower bars */
    double rhythm_share; /* of the time: what all ranks have in common in every quarter, such as heavier steps */
    double *scores, *core_scores;
    burst_list bursts;
} search;

typedef struct {
    jsi_episode episode;
    burst_list bursts;
    double merit;
} choice;

static const jsi_interval *interval_at(const search *in, size_t at) { return &in->rank->history.intervals.items[at]; }

static bool is_counted(jsi_symptom symptom) { return symptom >= JSI_SYMPTOM_DELAY; }

/* Whether the symptom rests on comparing passes alone, and so shares their noise. */
static bool is_inferred(const search *in) {
    return !is_counted(in->symptom) || (in->symptom == JSI_SYMPTOM_SLEEP && jsi_sleeps_by_design(&in->rank->baseline));
}

/* A slow core counts only as far as the computing did take longer. */
static double amount_at(const search *in, size_t at) {
    double work_ns = in->symptom == JSI_SYMPTOM_SLOW_CORE ? jsi_symptom_ns(in->rank, at, JSI_SYMPTOM_WORK) : 0;
    return jsi_symptom_ns(in->rank, at, in->symptom) + JSI_MIN(work_ns, 0);
}

/* ---- Bursts ---- */

static burst with_sum(const search *in, jsi_burst span) {
    burst made = {span.first, span.end, 0};
    for (size_t at = span.first; at < span.end; at++) made.sum_ns += amount_at(in, at);
    return made;
}

static void add_without_fringe(search *in, burst whole) {
    double squares = 0, weight_ns = 0, kept_ns = 0;
    for (size_t at = whole.first; at < whole.end; at++) {
        double amount_ns = JSI_MAX(amount_at(in, at), 0);
        squares += amount_ns * amount_ns / jsi_interval_ns(interval_at(in, at));
        weight_ns += amount_ns;
    }
    /* Its strength is the share of the time at which most of it came. */
    double bar = JSI_FRINGE_STRENGTH * squares / weight_ns;
    for (size_t at = whole.first; at < whole.end; at++)
        in->core_scores[at] = fmin(in->scores[at], amount_at(in, at) - bar * jsi_interval_ns(interval_at(in, at)));
    size_t before = in->bursts.count;
    for (jsi_burst core = {.end = whole.first};
         (core = jsi_next_burst(in->core_scores, core.end, whole.end)).first < whole.end;) {
        JSI_PUSH(in->bursts, with_sum(in, core));
        kept_ns += in->bursts.items[in->bursts.count - 1].sum_ns;
    }
    if (kept_ns >= JSI_COINCIDING_SHARE * whole.sum_ns) return;
    in->bursts.count = before;
    JSI_PUSH(in->bursts, whole);
}

static void find_bursts(search *in) {
    size_t count = in->rank->excess.count;
    double bar = in->symptom == JSI_SYMPTOM_COMMON ? JSI_UNEVEN_SHARE : JSI_NOISE_SHARE;
    bool is_noisy = is_inferred(in) && !in->tentative;
    for (size_t at = 0; at < count; at++) {
        in->scores[at] = amount_at(in, at) - bar * jsi_interval_ns(interval_at(in, at));
        if (is_noisy) in->scores[at] -= JSI_NOISE_BAR * sqrt(in->rank->excess.items[at].variance);
    }
    in->bursts.count = 0;
    for (jsi_burst found = {0}; (found = jsi_next_burst(in->scores, found.end, count)).first < count;)
        add_without_fringe(in, with_sum(in, found));
}

static double begin_of(const search *in, const burst *of) { return interval_at(in, of->first)->begin_ns; }
static double end_of(const search *in, const burst *of) { return interval_at(in, of->end - 1)->end_ns; }

/* How many bursts from `first` on are alike in size and period, and so one episode. */
static size_t recurring_count(const search *in, const burst *first) {
    const burst *next = first + 1;
    for (double sum_ns = first->sum_ns; next < in->bursts.items + in->bursts.count; sum_ns += next++->sum_ns) {
        double so_far = (double)(next - first), period_ns = begin_of(in, next) - begin_of(in, next - 1);
        if (!jsi_are_alike(next->sum_ns, sum_ns / so_far)) break;
        if (so_far > 1 && !jsi_are_alike(period_ns, (begin_of(in, next - 1) - begin_of(in, first)) / (so_far - 1)))
            break;
    }
    return next - first >= JSI_MIN_RECURRENCES ? (size_t)(next - first) : 1;
}

/* The gaps count too: picking the high points out of noise proves nothing. */
static bool is_beyond_chance(const search *in, const burst *first, size_t count) {
    if (!is_inferred(in)) return true;
    jsi_excess all = {0};
    double sum_ns = 0, doubt_ns = 0;
    for (size_t at = first->first; at < first[count - 1].end; at++) {
        jsi_excess_add(&all, &in->rank->excess.items[at]);
        sum_ns += amount_at(in, at);
        if (in->symptom <= JSI_SYMPTOM_COMMON)
            doubt_ns += jsi_clamp(amount_at(in, at), 0, in->rank->excess.items[at].doubt_ns);
    }
    if (all.stall_ns > 0 || all.baseline_ns <= 0) return all.stall_ns > 0;
    if (in->tentative) return sum_ns > JSI_LIKELY_DEVIATIONS * sqrt(all.variance);
    return doubt_ns < JSI_MAX_DOUBT * sum_ns &&
           sum_ns - doubt_ns >
               JSI_SURE_DEVIATIONS * sqrt(all.variance) + JSI_TAIL_SCALES * all.variance / all.baseline_ns;
}

/* ---- Episodes ---- */

/* Whether an episode accounts for another symptom's time in its bursts. A slow core and a common change go on beside
 * any fault, and so does what may be that core's work. A taken core brings a little sleep and paging with it, and more
 * is a second fault. The kernel's time is known only by ticks, so page faults leave some of theirs as work. But work
 * that far outweighs what was counted is a fault of its own. */
static bool takes_in(const jsi_episode *episode, jsi_symptom other) {
    const double *by = episode->excess.by_symptom;
    jsi_symptom own = episode->symptom, beside_delay = own == JSI_SYMPTOM_DELAY     ? other
                                                       : other == JSI_SYMPTOM_DELAY ? own
                                                                                    : JSI_SYMPTOMS;
    if (other == JSI_SYMPTOM_SLOW_CORE || other == JSI_SYMPTOM_COMMON) return own == other;
    if (beside_delay == JSI_SYMPTOM_SLEEP || beside_delay == JSI_SYMPTOM_PAGES)
        return by[other] <= JSI_MINOR_SHARE * by[own];
    if (other != JSI_SYMPTOM_WORK || !is_counted(own)) return true;
    if (jsi_probe_slowdown(episode) <= JSI_UNEVEN_SHARE) return by[other] / 2 <= by[own];
    return own == JSI_SYMPTOM_PAGES && episode->excess.doubt_ns < JSI_MAX_DOUBT * by[other] && by[other] < by[own];
}

static void add_the_others(const search *in, const burst *first, size_t count, jsi_episode *episode) {
    double others_ns = 0, waiting_ns = 0, sum_ns = 0;
    for (const burst *each = first; in->how->peers && each < first + count; each++) {
        jsi_moment all = jsi_peers_during(in->how->peers, begin_of(in, each), end_of(in, each));
        others_ns += all.excess_ns;
        waiting_ns += all.waiting_share >= JSI_SPARED_SHARE ? each->sum_ns : 0;
        sum_ns += each->sum_ns;
    }
    episode->ranks_at_once = fmax(others_ns / episode->excess_ns, 1);
    if (waiting_ns > sum_ns / 2) episode->evidence |= JSI_WAITED_FOR;
}

static jsi_episode episode_of(const search *in, const burst *first, size_t count) {
    jsi_episode made = {.symptom = in->symptom,
                        .evidence = in->tentative ? JSI_TENTATIVE : 0,
                        .bursts = (uint32_t)count,
                        .begin_ns = begin_of(in, first),
                        .end_ns = end_of(in, first + count - 1),
                        .baseline_probe_ns = in->rank->baseline.core.probe_ns};
    for (const burst *each = first; each < first + count; each++) {
        if (each - first < JSI_MAX_KEPT_BURSTS)
            made.spans[each - first] = (jsi_span){(uint64_t)begin_of(in, each), (uint64_t)end_of(in, each)};
        for (size_t at = each->first; at < each->end; at++) {
            made.active_ns += jsi_interval_ns(interval_at(in, at));
            jsi_excess_add(&made.excess, &in->rank->excess.items[at]);
            jsi_interval_add(&made.metrics, interval_at(in, at));
        }
    }
    double all_ns = 0;
    for (jsi_symptom symptom = 0; symptom < JSI_SYMPTOMS; symptom++) {
        if (symptom != JSI_SYMPTOM_COMMON || made.symptom == symptom) all_ns += made.excess.by_symptom[symptom];
        if (takes_in(&made, symptom)) made.excess_ns += made.excess.by_symptom[symptom];
    }
    if (in->symptom == JSI_SYMPTOM_COMMON) made.excess_ns -= in->rhythm_share * jsi_episode_ns(&made);
    made.own_loss_ns = JSI_MIN(made.excess_ns, all_ns - (is_inferred(in) ? JSI_MAX(made.excess.harmless_ns, 0) : 0));
    add_the_others(in, first, count, &made);
    return made;
}

bool jsi_is_foreign_delay(const jsi_attributed *rank, const jsi_detection *how, const jsi_episode *episode) {
    const jsi_interval *sum = &episode->metrics;
    bool lasts = fmin(episode->own_loss_ns, episode->excess.by_symptom[JSI_SYMPTOM_DELAY]) >= JSI_MIN_UNNAMED_DELAY_NS;
    if (sum->steal_ns + sum->throttled_ns > jsi_off_core_ns(sum) / 2) return lasts;
    jsi_sighting seen = jsi_main_competitor(&rank->history, episode->begin_ns, episode->end_ns);
    if (seen.pid) return !seen.in_job;
    /* The recorder looks for competitors less and less often while they stay. */
    seen = jsi_main_competitor(&rank->history, 0, episode->end_ns);
    return lasts && (seen.pid ? !seen.in_job : how->has_own_cpus || !jsi_always_waits_for_cpu(&rank->baseline));
}

static bool is_sound(const search *in, const jsi_episode *episode, const burst *first) {
    /* A short stall for which others wait may be one of many, on other ranks. */
    bool may_add_up = jsi_lies_in_code(episode) && jsi_shows(episode, JSI_WAITED_FOR) &&
                      episode->active_ns < JSI_MOMENT_NS * episode->bursts;
    double min_ns = may_add_up ? JSI_SLIGHT_NS : in->how->min_loss_ns;
    if (episode->own_loss_ns < min_ns) return false;
    if (in->symptom == JSI_SYMPTOM_SLOW_CORE && episode->excess_ns - episode->excess.background_ns < min_ns)
        return false;
    if (in->tentative && (episode->metrics.samples < JSI_ENOUGH_SAMPLES || episode->active_ns < JSI_MOMENT_NS))
        return false;
    return in->symptom == JSI_SYMPTOM_DELAY ? jsi_is_foreign_delay(in->rank, in->how, episode)
                                            : is_beyond_chance(in, first, episode->bursts);
}

/* Where episodes of two symptoms overlap, the more intense has the first claim on the time. */
static void consider(const search *in, const burst *first, size_t count, choice *best) {
    jsi_episode episode = episode_of(in, first, count);
    double own_ns = episode.excess.by_symptom[in->symptom], merit = own_ns * own_ns / episode.active_ns;
    if (merit <= best->merit || !is_sound(in, &episode, first)) return;
    best->episode = episode;
    best->merit = merit;
    best->bursts.count = 0;
    for (size_t i = 0; i < count; i++) JSI_PUSH(best->bursts, first[i]);
}

static bool is_short_stall(const search *in, const burst *of) {
    double length_ns = end_of(in, of) - begin_of(in, of);
    return length_ns < JSI_MOMENT_NS && of->sum_ns > fmax(JSI_MIN_STALL_NS, JSI_UNEVEN_SHARE * length_ns);
}

/* Many short stalls of like size are one episode, however they are spaced. Uses up the bursts. */
static void consider_short_stalls(search *in, choice *best) {
    JSI_KEEP_IF(each, in->bursts, is_short_stall(in, each));
    if (in->bursts.count < JSI_MANY) return;
    jsi_numbers sums = {0};
    JSI_EACH (each, in->bursts) JSI_PUSH(sums, each->sum_ns);
    double large_ns = jsi_quantile(sums.items, sums.count, 1 - JSI_BASELINE_QUANTILE);
    free(sums.items);
    JSI_KEEP_IF(each, in->bursts, jsi_are_alike(each->sum_ns, large_ns));
    if (in->bursts.count >= JSI_MANY) consider(in, in->bursts.items, in->bursts.count, best);
}

static void choose_among(search *in, jsi_symptom symptom, bool tentative, choice *best) {
    in->symptom = symptom;
    in->tentative = tentative;
    find_bursts(in);
    for (size_t at = 0, count; at < in->bursts.count; at += count) {
        count = recurring_count(in, &in->bursts.items[at]);
        consider(in, &in->bursts.items[at], count, best);
    }
    if (!tentative && symptom != JSI_SYMPTOM_SLOW_CORE) consider_short_stalls(in, best);
}

/* What the system counted comes first. A slow core comes last, and takes in what little work is left beside it. */
static bool choose(search *in, choice *best) {
    best->merit = 0;
    for (jsi_symptom symptom = JSI_SYMPTOM_DELAY; symptom < JSI_SYMPTOMS; symptom++)
        choose_among(in, symptom, false, best);
    if (best->merit == 0) choose_among(in, JSI_SYMPTOM_WORK, false, best);
    if (best->merit == 0) choose_among(in, JSI_SYMPTOM_WORK, true, best);
    if (best->merit == 0) choose_among(in, JSI_SYMPTOM_COMMON, false, best);
    if (best->merit == 0) choose_among(in, JSI_SYMPTOM_SLOW_CORE, false, best);
    return best->merit > 0;
}

static void name_edge(const jsi_attributed *rank, const burst_list *bursts, jsi_episode *episode) {
    const jsi_history *history = &rank->history;
    double *extra_ns = JSI_NEW(double, history->edges.count + 1);
    bool inside = episode->excess.inside_ns > episode->excess_ns / 2;
    size_t worst = history->edges.count;
    JSI_EACH (each, *bursts) {
        jsi_interval rest;
        size_t end = jsi_history_segment(history, each->end - 1, &rest);
        for (uint32_t at = history->intervals.items[each->first].first_passes;
             at < history->intervals.items[end - 1].end_passes; at++) {
            const jsi_passes *passes = &history->passes.items[at];
            const jsi_edge_baseline *calm = &rank->baseline.edges.items[passes->edge];
            double baseline_ns = calm->known ? passes->count * (inside ? calm->call_ns : calm->compute_ns) : 0;
            extra_ns[passes->edge] += (inside ? passes->call_ns : passes->compute_ns) - baseline_ns;
        }
    }
    for (size_t i = 0; i < history->edges.count; i++)
        if (extra_ns[i] > fmax(extra_ns[worst], episode->excess_ns / 2)) worst = i;
    free(extra_ns);
    if (worst == history->edges.count) return;
    const jsi_history_edge *edge = &history->edges.items[worst];
    if (rank->baseline.edges.items[worst].borrowed) episode->evidence |= JSI_PEERS_BASELINE;
    if (inside && jsi_is_file_call(edge->kind)) episode->evidence |= JSI_IN_FILES;
    if (inside && edge->kind == JSI_CALL_DEVICE_WAIT) episode->evidence |= JSI_WAITED_FOR_DEVICE;
    episode->from_site = inside ? 0 : edge->from_site;
    episode->site = edge->site;
}

static double rejoined_ns(const jsi_history *history, size_t at) {
    while (at + 1 < history->intervals.count && !history->intervals.items[at].collective) at++;
    return history->intervals.items[at].end_ns;
}

/* Beyond the share of the time outside calls that the rank otherwise waits for its device. */
static double extra_device_ns(const jsi_history *history, const jsi_episode *episode) {
    const jsi_interval *sum = &episode->metrics;
    double device_ns = 0, outside_ns = 0;
    JSI_EACH (interval, history->intervals)
        if (interval->end_ns <= episode->begin_ns || interval->begin_ns >= episode->end_ns)
            device_ns += interval->device_ns, outside_ns += jsi_outside_ns(interval);
    if (jsi_shows(episode, JSI_PERSISTENT)) return 2 * sum->device_ns > jsi_outside_ns(sum) ? episode->excess_ns : 0;
    return sum->device_ns - device_ns / fmax(outside_ns, 1) * fmax(jsi_outside_ns(sum) - episode->excess_ns, 0);
}

void jsi_describe_episode(const jsi_attributed *rank, jsi_episode *episode) {
    const jsi_history *history = &rank->history;
    const jsi_interval *sum = &episode->metrics;
    episode->rank = history->rank;
    episode->thread = history->thread;
    episode->role = history->role;
    episode->baseline_instructions =
        rank->baseline.instructions_per_ns * (episode->excess.baseline_ns + episode->excess.novel_ns);
    /* A process that was there at one look of several only passed by. */
    jsi_sighting seen = jsi_main_competitor(history, episode->begin_ns, episode->end_ns);
    if (seen.looks > 1 || episode->active_ns < JSI_MOMENT_NS) episode->competitor = seen;
    bool has_cpu_time = history->observed & JSI_METRIC_BIT(JSI_MAIN_CPU_NS);
    if (has_cpu_time && (sum->probe_ns > 0 || sum->instructions > 0)) episode->evidence |= JSI_CORE_OBSERVED;
    if (history->observed & JSI_METRIC_BIT(JSI_RUN_DELAY_NS) || sum->sleeps > 0)
        episode->evidence |= JSI_SLEEP_OBSERVED;
    if (jsi_sleeps_by_design(&rank->baseline)) episode->evidence |= JSI_SLEEPS_BY_DESIGN;
    if (jsi_lies_in_code(episode) && sum->io_ns > episode->excess_ns / 2) episode->evidence |= JSI_IN_FILES;
    if (sum->device_ns > 0 && (jsi_lies_in_code(episode) || episode->symptom == JSI_SYMPTOM_SLOW_CORE)) {
        episode->device.waited_ns = extra_device_ns(history, episode);
        if (episode->device.waited_ns > episode->excess_ns / 2) episode->evidence |= JSI_WAITED_FOR_DEVICE;
    }
    if (sum->collective || history->thread != JSI_WHOLE_RANK) episode->evidence |= JSI_IN_STEP;
}

static void use_up(jsi_attributed *rank, const choice *chosen) {
    JSI_EACH (each, chosen->bursts) {
        for (jsi_excess *excess = &rank->excess.items[each->first]; excess < &rank->excess.items[each->end]; excess++) {
            double counted_ns = 0;
            for (jsi_symptom symptom = 0; symptom < JSI_SYMPTOMS; symptom++) {
                if (takes_in(&chosen->episode, symptom)) excess->by_symptom[symptom] = 0;
                if (is_counted(symptom)) counted_ns += JSI_MAX(excess->by_symptom[symptom], 0);
            }
            excess->inside_ns = JSI_MIN(excess->inside_ns, counted_ns);
        }
    }
}

static double rhythm_share(const jsi_attributed *rank) {
    double begin_ns = rank->baseline.main_begin_ns, quarter_ns = (rank->baseline.main_end_ns - begin_ns) / JSI_QUARTERS,
           sums_ns[JSI_QUARTERS] = {0}, least_ns = INFINITY;
    for (size_t at = 0; at < rank->excess.count; at++) {
        double common_ns = jsi_symptom_ns(rank, at, JSI_SYMPTOM_COMMON),
               quarter = (rank->history.intervals.items[at].begin_ns - begin_ns) / quarter_ns;
        if (common_ns > 0 && quarter >= 0 && quarter < JSI_QUARTERS) sums_ns[(size_t)quarter] += common_ns;
    }
    for (size_t i = 0; i < JSI_QUARTERS; i++) least_ns = fmin(least_ns, sums_ns[i]);
    return least_ns > 0 ? least_ns / quarter_ns : 0;
}

void jsi_detect(jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes) {
    search in = {rank, how, .rhythm_share = rhythm_share(rank), .scores = JSI_NEW(double, rank->excess.count),
                 .core_scores = JSI_NEW(double, rank->excess.count)};
    choice best = {0};
    for (unsigned found = 0; found < MAX_EPISODES && choose(&in, &best); found++) {
        jsi_describe_episode(rank, &best.episode);
        name_edge(rank, &best.bursts, &best.episode);
        best.episode.rejoined_ns = rejoined_ns(&rank->history, best.bursts.items[best.bursts.count - 1].end - 1);
        JSI_PUSH(*episodes, best.episode);
        use_up(rank, &best);
    }
    free(in.scores);
    free(in.core_scores);
    free(in.bursts.items);
    free(best.bursts.items);
}
