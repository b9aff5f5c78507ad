#include "aggregate/diagnosis/episodes.h"

#include <math.h>

enum { MOST_EPISODES = 32, LEAST_RECURRENCES = 3, MOST_LULL_STRETCHES = 100 };

/* The share of the time that a sign must exceed to go on. What the OS counts is less noisy than what is inferred. */
static const double BARS[JSI_SIGNS] = {
    [JSI_SIGN_WORK] = 0.04,    [JSI_SIGN_SLOW_CORE] = 0.04,      [JSI_SIGN_DELAY] = JSI_LEAST_BAR,
    [JSI_SIGN_SLEEP] = 0.03,   [JSI_SIGN_PAGES] = JSI_LEAST_BAR, [JSI_SIGN_STOPPED] = 0.03,
    [JSI_SIGN_TRANSFER] = 0.04};
/* The bar rises by these shares of the passes' own noise, and of a change that all ranks had. */
static const double NOISE_BAR = 0.5, COMMON_BAR = 0.3;
/* A burst is over after this long under the bar, and nearer ones than the second are one. */
static const double LONGEST_LULL_NS = 1e9, SHORTEST_GAP_NS = 0.35e9;
/* What is under this share of a burst's strength is its fringe, unless the fringe holds this much of the burst. */
static const double FRINGE_STRENGTH = 0.42, FRINGE_SHARE = 0.3;
/* Bursts recur when their gaps and sizes are alike within this factor, and they take this share of their span. */
static const double ALIKE = 3.5, LEAST_RECURRING_SHARE = 0.01;
/* Chance does not make an excess of this many deviations. Work of random length has a long tail, so on top of that
 * it takes this many times a pass' variance over its mean. */
static const double SURE_DEVIATIONS = 5, TAIL_SCALES = 15, LEAST_RUNNING_SHARE = 0.4;
/* Above this slowdown of the probe the core was not at its usual speed. */
static const double FLAT_PROBE = 0.15;
/* A slow core is given all the excess that it could explain, so what is left as work understates it. */
static const double WORK_MERIT = 4;
/* A sign names an episode when it holds at least this share of the excess. */
static const double LEADING_SHARE = 0.4;

typedef struct {
    size_t first, end; /* stretches */
    double sum_ns;
} burst;

typedef JSI_ARRAY(burst) burst_list;

typedef struct {
    jsi_examined *rank;
    jsi_sign sign;
    burst_list bursts;
} search;

/* Whether the sign rests on comparing passes alone, and so shares their noise. */
static bool is_inferred(const jsi_examined *rank, jsi_sign sign) {
    return sign == JSI_SIGN_WORK || sign == JSI_SIGN_SLOW_CORE ||
           (sign == JSI_SIGN_SLEEP && jsi_sleeps_by_design(&rank->usual));
}

/* Sleep is counted exactly, so a sleeping program's other signs have only the noise of its running part. */
static double variance_at(const search *in, size_t at) {
    double running = in->sign == JSI_SIGN_SLEEP ? 1 : JSI_MAX(1 - in->rank->usual.asleep_share, LEAST_RUNNING_SHARE);
    return running * running * in->rank->excess.items[at].variance;
}

/* Starting up and winding down are uneven in any program. Only a taken core is a fault there too. */
static double amount_at(const search *in, size_t at) {
    const jsi_stretch *stretch = &in->rank->history.stretches.items[at];
    bool in_main_loop = stretch->begin_ns > in->rank->main_begin_ns && stretch->end_ns < in->rank->main_end_ns;
    return in_main_loop || in->sign == JSI_SIGN_DELAY ? in->rank->excess.items[at].by_sign[in->sign] : 0;
}

static double score_at(const search *in, size_t at, double least_bar) {
    const jsi_excess *excess = &in->rank->excess.items[at];
    double length_ns = jsi_stretch_ns(&in->rank->history.stretches.items[at]), bar_ns = BARS[in->sign] * length_ns;
    if (is_inferred(in->rank, in->sign)) bar_ns += NOISE_BAR * sqrt(variance_at(in, at));
    if (in->sign == JSI_SIGN_WORK || in->sign == JSI_SIGN_SLEEP) bar_ns += COMMON_BAR * excess->common_ns;
    double amount_ns = amount_at(in, at);
    /* Where a slow core can explain the excess, more work is neither shown nor ruled out. */
    if (in->sign == JSI_SIGN_WORK && amount_ns < bar_ns)
        amount_ns = JSI_MIN(amount_ns + JSI_MAX(excess->by_sign[JSI_SIGN_SLOW_CORE], 0), bar_ns);
    return amount_ns - JSI_MAX(bar_ns, least_bar * length_ns);
}

/* The next run of stretches from `at` on that scores most over the bar. It is empty where there is none. */
static burst next_burst(const search *in, size_t at, size_t end, double least_bar) {
    const jsi_stretch *stretches = in->rank->history.stretches.items;
    while (at < end &&
           (amount_at(in, at) <= BARS[in->sign] * jsi_stretch_ns(&stretches[at]) || score_at(in, at, least_bar) <= 0))
        at++;
    burst found = {at, at, 0};
    for (double score = 0, best = 0, sum_ns = 0; at < end; at++) {
        score += score_at(in, at, least_bar);
        sum_ns += amount_at(in, at);
        if (score > best) {
            best = score;
            found = (burst){found.first, at + 1, sum_ns};
        } else if (score <= 0 || at > found.end + MOST_LULL_STRETCHES ||
                   stretches[at].end_ns - stretches[found.end - 1].end_ns > LONGEST_LULL_NS) {
            break;
        }
    }
    if (found.end == found.first) found.first = found.end = end;
    return found;
}

/* The share of the time at which most of the burst's excess came. */
static double strength_of(const search *in, burst of) {
    double weighted = 0, weight = 0;
    for (size_t at = of.first; at < of.end; at++) {
        double amount_ns = JSI_MAX(amount_at(in, at), 0);
        weighted += amount_ns * amount_ns / jsi_stretch_ns(&in->rank->history.stretches.items[at]);
        weight += amount_ns;
    }
    return weight > 0 ? weighted / weight : 0;
}

/* A strong fault would otherwise take in the mild noise before and after it. */
static void add_without_fringe(search *in, burst whole) {
    size_t before = in->bursts.count;
    double bar = FRINGE_STRENGTH * strength_of(in, whole), kept_ns = 0;
    for (burst core = {.end = whole.first}; (core = next_burst(in, core.end, whole.end, bar)).first < whole.end;) {
        JSI_PUSH(in->bursts, core);
        kept_ns += core.sum_ns;
    }
    if (kept_ns >= (1 - FRINGE_SHARE) * whole.sum_ns) return;
    in->bursts.count = before;
    JSI_PUSH(in->bursts, whole);
}

static void find_bursts(search *in) {
    size_t count = in->rank->excess.count;
    in->bursts.count = 0;
    for (burst found = {0}; (found = next_burst(in, found.end, count, 0)).first < count;) add_without_fringe(in, found);
}

static double begin_of(const search *in, const burst *of) {
    return in->rank->history.stretches.items[of->first].begin_ns;
}
static double end_of(const search *in, const burst *of) {
    return in->rank->history.stretches.items[of->end - 1].end_ns;
}
static double gap_before(const search *in, const burst *of) { return begin_of(in, of) - end_of(in, of - 1); }
static bool are_alike(double a, double b) { return a <= ALIKE * b && b <= ALIKE * a; }

/* How many bursts from `first` on recur like a period. */
static size_t recurring_count(const search *in, const burst *first) {
    const burst *next = first + 1, *end = in->bursts.items + in->bursts.count;
    double sum_ns = first->sum_ns;
    for (; next < end; next++) {
        double so_far = (double)(next - first), period_ns = begin_of(in, next) - begin_of(in, next - 1);
        if (!are_alike(next->sum_ns, sum_ns / so_far)) break;
        if (so_far > 1 && !are_alike(period_ns, (begin_of(in, next - 1) - begin_of(in, first)) / (so_far - 1))) break;
        sum_ns += next->sum_ns;
    }
    bool matters = sum_ns >= LEAST_RECURRING_SHARE * (end_of(in, next - 1) - begin_of(in, first));
    return next - first >= LEAST_RECURRENCES && matters ? (size_t)(next - first) : 1;
}

static double sum_of(const burst *first, const burst *end) {
    double sum_ns = 0;
    while (first < end) sum_ns += first++->sum_ns;
    return sum_ns;
}

/* How many bursts from `first` on are one episode. The smaller of two parts has to make up for the gap. */
static size_t joined_count(const search *in, const burst *first) {
    const burst *next = first + recurring_count(in, first), *end = in->bursts.items + in->bursts.count;
    double before_ns = sum_of(first, next);
    for (size_t more; next < end && gap_before(in, next) < SHORTEST_GAP_NS; next += more) {
        more = recurring_count(in, next);
        double after_ns = sum_of(next, next + more), gap_ns = gap_before(in, next);
        double before_length_ns = end_of(in, next - 1) - begin_of(in, first),
               after_length_ns = end_of(in, next + more - 1) - begin_of(in, next);
        *(before_ns < after_ns ? &before_length_ns : &after_length_ns) += gap_ns;
        if (!are_alike(before_ns / before_length_ns, after_ns / after_length_ns)) break;
        before_ns += after_ns;
    }
    return (size_t)(next - first);
}

static bool is_counted(jsi_sign sign) { return sign != JSI_SIGN_WORK && sign != JSI_SIGN_SLOW_CORE; }

/* A slow core goes on beside a fault that the OS counted, and so does what may be its work. */
static bool takes_in(const jsi_episode *episode, jsi_sign other) {
    if (!is_counted(episode->sign) || is_counted(other)) return true;
    return other == JSI_SIGN_WORK && jsi_probe_slowdown(episode) <= FLAT_PROBE;
}

static jsi_episode episode_of(const search *in, const burst *first, size_t count) {
    const jsi_examined *rank = in->rank;
    jsi_episode made = {.sign = in->sign, .bursts = (uint32_t)count, .usual_probe_ns = rank->usual.probe_ns};
    for (const burst *each = first; each < first + count; each++) {
        made.active_ns += end_of(in, each) - begin_of(in, each);
        for (size_t at = each->first; at < each->end; at++) {
            jsi_excess_add(&made.excess, &rank->excess.items[at]);
            jsi_stretch_add(&made.figures, &rank->history.stretches.items[at]);
        }
    }
    made.begin_ns = made.figures.begin_ns;
    made.end_ns = made.figures.end_ns;
    double all_ns = 0;
    for (jsi_sign sign = 0; sign < JSI_SIGNS; sign++) {
        all_ns += made.excess.by_sign[sign];
        if (takes_in(&made, sign)) made.excess_ns += made.excess.by_sign[sign];
    }
    made.own_loss_ns = JSI_MIN(made.excess_ns, all_ns - JSI_MAX(made.excess.harmless_ns, 0));
    return made;
}

/* The gaps count too: picking the high points out of noise proves nothing. */
static bool is_beyond_chance(const search *in, const burst *first, size_t count) {
    double sum_ns = 0, variance = 0, usual_ns = 0;
    for (size_t at = first->first; at < first[count - 1].end; at++) {
        sum_ns += amount_at(in, at);
        variance += variance_at(in, at);
        usual_ns += in->rank->excess.items[at].usual_ns;
    }
    return usual_ns > 0 && sum_ns > SURE_DEVIATIONS * sqrt(variance) + TAIL_SCALES * variance / usual_ns;
}

static bool is_sound(const search *in, const jsi_episode *episode, const burst *first, double least_ns) {
    double own_ns = episode->excess.by_sign[in->sign];
    if (episode->own_loss_ns < least_ns || own_ns < LEADING_SHARE * episode->excess_ns) return false;
    if (in->sign == JSI_SIGN_SLOW_CORE && episode->excess_ns - episode->excess.background_ns < least_ns) return false;
    if (is_inferred(in->rank, in->sign)) return is_beyond_chance(in, first, episode->bursts);
    if (in->sign != JSI_SIGN_DELAY || episode->figures.steal_ns > episode->figures.delay_ns) return true;
    /* Ranks that share cores take turns on them. That is how the job was placed, and no fault. */
    const jsi_sighting *rival = jsi_main_rival(&in->rank->history, episode->begin_ns, episode->end_ns);
    if (rival) return !rival->in_job;
    /* The recorder looks for rivals less and less often while they stay. */
    rival = jsi_main_rival(&in->rank->history, 0, episode->end_ns);
    return rival ? !rival->in_job : !jsi_is_crowded(&in->rank->usual);
}

typedef struct {
    jsi_episode episode;
    burst_list bursts;
    double merit;
} choice;

/* Where episodes of two signs overlap, the more intense has the first claim on the time. */
static void choose_among(search *in, double least_ns, choice *best) {
    find_bursts(in);
    for (size_t at = 0, count; at < in->bursts.count; at += count) {
        const burst *first = &in->bursts.items[at];
        count = joined_count(in, first);
        jsi_episode episode = episode_of(in, first, count);
        double own_ns = episode.excess.by_sign[in->sign], merit = own_ns * own_ns / episode.active_ns;
        if (in->sign == JSI_SIGN_WORK) merit *= WORK_MERIT;
        if (merit <= best->merit || !is_sound(in, &episode, first, least_ns)) continue;
        best->episode = episode;
        best->merit = merit;
        best->bursts.count = 0;
        for (size_t i = 0; i < count; i++) JSI_PUSH(best->bursts, first[i]);
    }
}

static void name_edge(const jsi_examined *rank, jsi_stream *stream, const burst_list *bursts, jsi_episode *episode) {
    const jsi_history *history = &rank->history;
    double *extra_ns = JSI_NEW(double, history->edges.count), most_ns = 0;
    const jsi_history_edge *worst = NULL;
    bool inside = episode->excess.inside_ns > episode->excess_ns / 2;
    JSI_EACH (each, *bursts) {
        jsi_stretch last_lap;
        size_t end = jsi_history_lap(history, each->end - 1, &last_lap);
        for (uint32_t at = history->stretches.items[each->first].first_passes;
             at < history->stretches.items[end - 1].end_passes; at++) {
            const jsi_passes *passes = &history->passes.items[at];
            const jsi_usual_edge *usual = &rank->usual.edges.items[passes->edge];
            double usual_ns = usual->known ? passes->count * (inside ? usual->call_ns : usual->compute_ns) : 0;
            extra_ns[passes->edge] += (inside ? passes->call_ns : passes->compute_ns) - usual_ns;
        }
    }
    for (size_t i = 0; i < history->edges.count; i++) {
        if (extra_ns[i] > most_ns) worst = &history->edges.items[i];
        most_ns = JSI_MAX(most_ns, extra_ns[i]);
    }
    free(extra_ns);
    if (!worst || most_ns < episode->excess_ns / 2) return;
    episode->in_file_calls = inside && worst->file_call;
    episode->from_site = worst->from && !inside ? jsi_stream_site_key(stream, worst->from) : 0;
    episode->site = jsi_stream_site_key(stream, worst->site);
}

static double rejoined_ns(const jsi_history *history, double end_ns) {
    size_t at = 0;
    while (history->stretches.items[at].end_ns < end_ns) at++;
    while (at + 1 < history->stretches.count && !history->stretches.items[at].collective) at++;
    return history->stretches.items[at].end_ns;
}

static void complete(const jsi_examined *rank, jsi_stream *stream, choice *chosen) {
    jsi_episode *episode = &chosen->episode;
    double work_ns = episode->excess.usual_ns + episode->excess.novel_ns;
    const jsi_sighting *rival = jsi_main_rival(&rank->history, episode->begin_ns, episode->end_ns);
    episode->rank = rank->history.rank;
    episode->group = rank->history.group;
    episode->observed = rank->history.observed;
    episode->by_design = episode->sign == JSI_SIGN_SLEEP && jsi_sleeps_by_design(&rank->usual);
    episode->rejoined_ns = rejoined_ns(&rank->history, episode->end_ns);

    episode->probe_reach = rank->usual.probe_reach;
    episode->usual_io_bytes = rank->usual.io_bytes_per_ns * work_ns;
    episode->usual_instructions = rank->usual.instructions_per_ns * work_ns;
    if (rival) episode->rival = *rival;
    name_edge(rank, stream, &chosen->bursts, episode);
}

static void use_up(jsi_examined *rank, const choice *chosen) {
    JSI_EACH (each, chosen->bursts)
        for (size_t at = each->first; at < each->end; at++)
            for (jsi_sign sign = 0; sign < JSI_SIGNS; sign++)
                if (takes_in(&chosen->episode, sign)) rank->excess.items[at].by_sign[sign] = 0;
}

/* What the OS counted comes before what is inferred. */
static bool choose(search *in, double least_ns, choice *best) {
    best->merit = 0;
    for (int counted = 1; counted >= 0 && best->merit == 0; counted--)
        for (in->sign = 0; in->sign < JSI_SIGNS; in->sign++)
            if (is_counted(in->sign) == counted) choose_among(in, least_ns, best);
    return best->merit > 0;
}

static bool is_asleep(const jsi_episode *episode) {
    return episode->sign == JSI_SIGN_SLEEP || episode->sign == JSI_SIGN_STOPPED;
}

/* A rank's sleeps fall outside calls in one part of a program, and inside its polling loops in the next. */
static bool goes_on_as(const jsi_episode *first, const jsi_episode *later) {
    return is_asleep(first) && is_asleep(later) && first->sign != later->sign &&
           fabs(later->begin_ns - first->end_ns) < SHORTEST_GAP_NS && first->begin_ns < later->begin_ns &&
           are_alike(jsi_episode_rate(first), jsi_episode_rate(later));
}

/* The sleeps outside calls are the better evidence, so their part gives the sign and the edge. */
static jsi_episode joined(const jsi_episode *first, const jsi_episode *later) {
    jsi_episode made = first->sign == JSI_SIGN_SLEEP ? *first : *later;
    made.begin_ns = first->begin_ns;
    made.end_ns = JSI_MAX(first->end_ns, later->end_ns);
    made.rejoined_ns = JSI_MAX(first->rejoined_ns, later->rejoined_ns);
    made.bursts = first->bursts + later->bursts - 1;
    made.active_ns = JSI_MIN(first->active_ns + later->active_ns, jsi_episode_ns(&made));
    made.excess_ns = first->excess_ns + later->excess_ns;
    made.own_loss_ns = first->own_loss_ns + later->own_loss_ns;
    made.usual_io_bytes = first->usual_io_bytes + later->usual_io_bytes;
    made.excess = first->excess;
    made.figures = first->figures;
    jsi_excess_add(&made.excess, &later->excess);
    jsi_stretch_add(&made.figures, &later->figures);
    return made;
}

/* The rank's earlier episodes are the table's rows from `first` on. */
static void add_episode(jsi_table *episodes, size_t first, const jsi_episode *found) {
    for (size_t i = first; i < episodes->count; i++) {
        jsi_episode *earlier = (jsi_episode *)episodes->items + i;
        if (!goes_on_as(earlier, found) && !goes_on_as(found, earlier)) continue;
        *earlier = earlier->begin_ns < found->begin_ns ? joined(earlier, found) : joined(found, earlier);
        return;
    }
    jsi_table_add(episodes, found, 1);
}

void jsi_find_episodes(jsi_examined *rank, jsi_stream *stream, double least_ns, jsi_table *episodes) {
    search in = {.rank = rank};
    choice best = {0};
    size_t first = episodes->count;
    for (unsigned found = 0; found < MOST_EPISODES && choose(&in, least_ns, &best); found++) {
        complete(rank, stream, &best);
        add_episode(episodes, first, &best.episode);
        use_up(rank, &best);
    }
    free(in.bursts.items);
    free(best.bursts.items);
}
