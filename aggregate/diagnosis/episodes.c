#include "aggregate/diagnosis/episodes.h"

#include "aggregate/diagnosis/bursts.h"

#include <math.h>

enum { MAX_EPISODES = 32 };

/* Above this slowdown of the probe the core was not at its usual speed. */
static const double FLAT_PROBE = 0.15;
/* Work that its samples may bear out needs this many of them, and to last this long. */
static const double MIN_SAMPLES = 30, SHORTEST_DOUBTFUL_NS = 0.5e9;
/* On any machine something takes a core for a moment now and then. With nobody to name, less than this is no fault. */
static const double MIN_UNNAMED_DELAY_NS = 0.2e9;
/* A sign names an episode when it holds at least this share of the excess. */
static const double LEADING_SHARE = 0.4;
/* Two faults seldom share this much of their joint span by chance. */
static const double COINCIDING_SHARE = 0.7;
/* Another sign is a fault of its own from this share of the leading one. */
static const double SECOND_FAULT_SHARE = 0.2;

static bool is_counted(jsi_sign sign) { return sign != JSI_SIGN_WORK && sign != JSI_SIGN_SLOW_CORE; }

/* A taken core brings a little of the other signs with it, and they of it. More than that is a second fault. */
static bool is_second_fault(const jsi_episode *episode, jsi_sign other) {
    jsi_sign beside_delay = episode->sign == JSI_SIGN_DELAY ? other
                            : other == JSI_SIGN_DELAY       ? episode->sign
                                                            : JSI_SIGNS;
    return (beside_delay == JSI_SIGN_SLEEP || beside_delay == JSI_SIGN_PAGES) &&
           episode->excess.by_sign[other] > SECOND_FAULT_SHARE * episode->excess.by_sign[episode->sign];
}

/* A slow core goes on beside any other fault, and so does what may be its work. The kernel's time is known only by
 * ticks, so page faults leave some of theirs as work, which is theirs if the core cannot account for it. */
static bool takes_in(const jsi_episode *episode, jsi_sign other) {
    if (other == JSI_SIGN_SLOW_CORE) return episode->sign == other;
    if (is_second_fault(episode, other)) return false;
    if (other != JSI_SIGN_WORK || !is_counted(episode->sign) || jsi_probe_slowdown(episode) <= FLAT_PROBE) return true;
    double work_ns = episode->excess.by_sign[JSI_SIGN_WORK];
    return episode->sign == JSI_SIGN_PAGES && episode->excess.doubt_ns < JSI_MAX_DOUBT * work_ns &&
           work_ns < episode->excess.by_sign[JSI_SIGN_PAGES];
}

static jsi_episode episode_of(const jsi_search *in, const jsi_burst *first, size_t count) {
    const jsi_examined *rank = in->rank;
    jsi_episode made = {.sign = in->sign,
                        .doubtful = in->doubtful,
                        .bursts = (uint32_t)count,
                        .usual_probe_ns = rank->usual.core.probe_ns};
    for (const jsi_burst *each = first; each < first + count; each++) {
        for (size_t at = each->first; at < each->end; at++) {
            made.active_ns += jsi_stretch_ns(&rank->history.stretches.items[at]);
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

/* Ranks that share cores take turns on them. That is how the job was placed, and no fault. */
static bool is_foreign_delay(const jsi_examined *rank, const jsi_episode *episode) {
    bool lasts = episode->own_loss_ns >= MIN_UNNAMED_DELAY_NS;
    if (episode->figures.steal_ns > episode->figures.delay_ns) return lasts;
    const jsi_sighting *rival = jsi_main_rival(&rank->history, episode->begin_ns, episode->end_ns);
    if (rival) return !rival->in_job;
    /* The recorder looks for rivals less and less often while they stay. */
    rival = jsi_main_rival(&rank->history, 0, episode->end_ns);
    return lasts && (rival ? !rival->in_job : !jsi_is_crowded(&rank->usual) || rank->has_hidden_rival);
}

static bool is_sound(const jsi_search *in, const jsi_episode *episode, const jsi_burst *first, double least_ns) {
    double own_ns = episode->excess.by_sign[in->sign];
    if (episode->own_loss_ns < least_ns || own_ns < LEADING_SHARE * episode->excess_ns) return false;
    if (in->sign == JSI_SIGN_SLOW_CORE && episode->excess_ns - episode->excess.background_ns < least_ns) return false;
    if (in->doubtful && (episode->figures.samples < MIN_SAMPLES || episode->active_ns < SHORTEST_DOUBTFUL_NS))
        return false;
    return in->sign == JSI_SIGN_DELAY ? is_foreign_delay(in->rank, episode)
                                      : jsi_is_beyond_chance(in, first, episode->bursts);
}

typedef struct {
    jsi_episode episode;
    jsi_bursts bursts;
    double merit;
} choice;

/* Where episodes of two signs overlap, the more intense has the first claim on the time. */
static void choose_among(jsi_search *in, double least_ns, choice *best) {
    jsi_find_bursts(in);
    for (size_t at = 0, count; at < in->bursts.count; at += count) {
        const jsi_burst *first = &in->bursts.items[at];
        count = jsi_joined_count(in, first);
        jsi_episode episode = episode_of(in, first, count);
        double own_ns = episode.excess.by_sign[in->sign], merit = own_ns * own_ns / episode.active_ns;
        if (merit <= best->merit || !is_sound(in, &episode, first, least_ns)) continue;
        best->episode = episode;
        best->merit = merit;
        best->bursts.count = 0;
        for (size_t i = 0; i < count; i++) JSI_PUSH(best->bursts, first[i]);
    }
}

static void name_edge(const jsi_examined *rank, jsi_stream *stream, const jsi_bursts *bursts, jsi_episode *episode) {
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
    episode->borrowed = rank->usual.edges.items[worst - history->edges.items].borrowed;
    episode->in_file_calls = inside && worst->file_call;
    episode->from_site = worst->from && !inside ? jsi_stream_site_key(stream, worst->from) : 0;
    episode->site = jsi_stream_site_key(stream, worst->site);
}

static size_t stretch_that_ends_at(const jsi_history *history, double end_ns) {
    size_t at = 0;
    while (history->stretches.items[at].end_ns < end_ns) at++;
    return at;
}

static double rejoined_ns(const jsi_history *history, double end_ns) {
    size_t at = stretch_that_ends_at(history, end_ns);
    while (at + 1 < history->stretches.count && !history->stretches.items[at].collective) at++;
    return history->stretches.items[at].end_ns;
}

/* No call ends during a halt, so what tells is the pass that it fell in: a collective, or a wait that went on. */
static bool is_in_step(const jsi_history *history, const jsi_episode *episode) {
    if (episode->figures.collective) return true;
    size_t end = stretch_that_ends_at(history, episode->end_ns) + 1;
    if (!jsi_is_halt(episode) || end == history->stretches.count) return false;
    jsi_stretch rest;
    jsi_history_lap(history, end, &rest);
    return rest.collective || rest.mpi_ns > jsi_outside_ns(&rest);
}

static void complete(const jsi_examined *rank, jsi_stream *stream, choice *chosen) {
    jsi_episode *episode = &chosen->episode;
    double work_ns = episode->excess.usual_ns + episode->excess.novel_ns;
    const jsi_sighting *rival = jsi_main_rival(&rank->history, episode->begin_ns, episode->end_ns);
    episode->rank = rank->history.rank;
    episode->group = rank->history.group;
    episode->observed = rank->history.observed;
    episode->by_design = episode->sign == JSI_SIGN_SLEEP && jsi_sleeps_by_design(&rank->usual);
    episode->in_step = is_in_step(&rank->history, episode);
    episode->rejoined_ns = rejoined_ns(&rank->history, episode->end_ns);
    episode->usual_io_bytes = rank->usual.io_bytes_per_ns * work_ns;
    episode->usual_instructions = rank->usual.instructions_per_ns * work_ns;
    if (rival) episode->rival = *rival;
    name_edge(rank, stream, &chosen->bursts, episode);
}

static void use_up_stretch(const jsi_episode *episode, jsi_excess *excess) {
    double counted_ns = 0;
    for (jsi_sign sign = 0; sign < JSI_SIGNS; sign++) {
        if (takes_in(episode, sign)) excess->by_sign[sign] = 0;
        if (is_counted(sign)) counted_ns += JSI_MAX(excess->by_sign[sign], 0);
    }
    excess->inside_ns = JSI_MIN(excess->inside_ns, counted_ns);
}

static void use_up(jsi_examined *rank, const choice *chosen) {
    JSI_EACH (each, chosen->bursts)
        for (size_t at = each->first; at < each->end; at++) use_up_stretch(&chosen->episode, &rank->excess.items[at]);
}

/* What the OS counted comes first. A slow core comes last, and takes in what little work is left beside it. */
static bool choose(jsi_search *in, double least_ns, choice *best) {
    best->merit = 0;
    in->doubtful = false;
    for (in->sign = 0; in->sign < JSI_SIGNS; in->sign++)
        if (is_counted(in->sign)) choose_among(in, least_ns, best);
    static const struct {
        jsi_sign sign;
        bool doubtful;
    } inferred[] = {{JSI_SIGN_WORK, false}, {JSI_SIGN_WORK, true}, {JSI_SIGN_SLOW_CORE, false}};
    for (size_t i = 0; i < JSI_COUNT(inferred) && best->merit == 0; i++) {
        in->sign = inferred[i].sign;
        in->doubtful = inferred[i].doubtful;
        choose_among(in, least_ns, best);
    }
    return best->merit > 0;
}

static bool is_asleep(const jsi_episode *episode) {
    return episode->sign == JSI_SIGN_SLEEP || (episode->sign == JSI_SIGN_STOPPED && !jsi_is_halt(episode));
}

/* A rank's sleeps fall outside calls in one part of a program, and inside its polling loops in the next. */
static bool goes_on_as(const jsi_episode *first, const jsi_episode *later) {
    return is_asleep(first) && is_asleep(later) && first->sign != later->sign &&
           fabs(later->begin_ns - first->end_ns) < JSI_SHORTEST_GAP_NS && first->begin_ns < later->begin_ns &&
           jsi_are_alike(jsi_episode_rate(first), jsi_episode_rate(later));
}

/* The sleeps outside calls are the better evidence, so their part gives the sign and the edge. */
static jsi_episode joined(const jsi_episode *first, const jsi_episode *later) {
    jsi_episode made = first->sign == JSI_SIGN_SLEEP ? *first : *later;
    made.begin_ns = first->begin_ns;
    made.end_ns = JSI_MAX(first->end_ns, later->end_ns);
    made.rejoined_ns = JSI_MAX(first->rejoined_ns, later->rejoined_ns);
    made.in_step = first->in_step || later->in_step;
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

bool jsi_goes_with(const jsi_episode *work, const jsi_episode *core) {
    return work->sign == JSI_SIGN_WORK && core->sign == JSI_SIGN_SLOW_CORE &&
           jsi_shared_share(work, core) >= COINCIDING_SHARE &&
           jsi_are_alike(jsi_episode_rate(work), jsi_episode_rate(core));
}

/* The rank's earlier episodes are the table's rows from `first` on. */
static void add_episode(jsi_table *episodes, size_t first, const jsi_episode *found) {
    for (size_t i = first; i < episodes->count; i++) {
        jsi_episode *earlier = (jsi_episode *)episodes->items + i;
        earlier->with_core |= jsi_goes_with(earlier, found);
        if (!goes_on_as(earlier, found) && !goes_on_as(found, earlier)) continue;
        *earlier = earlier->begin_ns < found->begin_ns ? joined(earlier, found) : joined(found, earlier);
        return;
    }
    jsi_table_add(episodes, found, 1);
}

void jsi_find_episodes(jsi_examined *rank, jsi_stream *stream, double least_ns, jsi_table *episodes) {
    jsi_search in = {.rank = rank};
    choice best = {0};
    size_t first = episodes->count;
    for (unsigned found = 0; found < MAX_EPISODES && choose(&in, least_ns, &best); found++) {
        complete(rank, stream, &best);
        add_episode(episodes, first, &best.episode);
        use_up(rank, &best);
    }
    free(in.bursts.items);
    free(best.bursts.items);
}
