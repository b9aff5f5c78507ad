#include "aggregate/diagnosis/peers.h"

#include "aggregate/diagnosis/excess.h"
#include "aggregate/diagnosis/phases.h"
#include "aggregate/diagnosis/placement.h"
#include "aggregate/math/statistics.h"

#include <math.h>

/* More bins would make the partial results large. What they miss in a long run shows later, as the same episode on
 * most ranks. */
enum { MAX_BINS = 1024, LEVELS = 50 };
/* A stretch that merely touches a bin, as when two hosts' epochs differ by a little, does not count in it. */
static const double BIN_MARGIN = 0.1;

/* A rank was spared when its computing surely grew by less than this share, and its waiting by more. A change of at
 * least that size which spares the second share of like ranks is no phase of the program. */
static const double CLEAR_CHANGE = 0.25, SPARED_SHARE = 0.125, SURE_DEVIATIONS = 2;
/* Two faults overlap, and are no phase, when for this many bins on either side the slower rank was nearly as slow. */
enum { BORDER_BINS = 5 };
static const double NEARLY = 0.75;
/* A rank that sleeps this long between polls keeps others waiting, though it counts as waiting itself. */
static const double LONG_NAP_NS = 5e6;

enum { MOMENTS, PROFILES, PHASES, TOTALS, TABLES };

typedef struct {
    uint64_t key; /* group and bin */
    uint32_t ranks_at[LEVELS];
    uint32_t ranks, spared;
    jsi_lateness lateness;
    double slowdown;  /* of the slowest core */
    double asleep_ns; /* longer than usual, over all ranks */
} moment_row;

typedef struct {
    uint64_t key;
    uint32_t observed, ranks, crowded, with_probe, with_instructions;
    double computing_ns, compared_ns;
} totals_row;

typedef struct {
    const jsi_peers *peers;
    jsi_examined *work;
} pass_context;

typedef struct {
    size_t first, last;
} bin_range;

/* One rank's part in one bin. */
typedef struct {
    size_t bin;
    double usual_ns, unexplained_ns, slow_core_ns, asleep_ns;
    bool spared;
    jsi_lateness lateness;
} bin_sum;

static jsi_lateness later_of(jsi_lateness a, jsi_lateness b) {
    return (jsi_lateness){JSI_MAX(a.outside, b.outside), JSI_MAX(a.anywhere, b.anywhere),
                          JSI_MAX(a.transfer, b.transfer), JSI_MAX(a.core, b.core), JSI_MAX(a.busy, b.busy)};
}

static void merge_moments(void *into, const void *from) {
    moment_row *sum = into;
    const moment_row *more = from;
    for (unsigned i = 0; i < LEVELS; i++) sum->ranks_at[i] += more->ranks_at[i];
    sum->ranks += more->ranks;
    sum->spared += more->spared;
    sum->asleep_ns += more->asleep_ns;
    sum->lateness = later_of(sum->lateness, more->lateness);
    sum->slowdown = JSI_MAX(sum->slowdown, more->slowdown);
}

static void merge_totals(void *into, const void *from) {
    totals_row *sum = into;
    const totals_row *more = from;
    sum->observed |= more->observed;
    sum->ranks += more->ranks;
    sum->crowded += more->crowded;
    sum->with_probe += more->with_probe;
    sum->with_instructions += more->with_instructions;
    sum->computing_ns += more->computing_ns;
    sum->compared_ns += more->compared_ns;
}

static bin_range bins_of(const jsi_peers *peers, double begin_ns, double end_ns) {
    double margin_ns = BIN_MARGIN * JSI_MIN(end_ns - begin_ns, peers->bin_ns), last = (double)peers->bins - 1;
    return (bin_range){(size_t)jsi_clamp((begin_ns + margin_ns - peers->begin_ns) / peers->bin_ns, 0, last),
                       (size_t)jsi_clamp((end_ns - margin_ns - peers->begin_ns) / peers->bin_ns, 0, last)};
}

static void add_moment(jsi_table *moments, uint64_t group, const bin_sum *sum) {
    moment_row *row = jsi_table_row(moments, group % JSI_GROUPS * MAX_BINS + sum->bin);
    row->lateness = later_of(row->lateness, sum->lateness);
    row->asleep_ns += sum->asleep_ns;
    if (sum->usual_ns <= 0) return;
    row->ranks++;
    row->spared += sum->spared;
    row->slowdown = JSI_MAX(row->slowdown, sum->slow_core_ns / sum->usual_ns);
    double extra_ns = JSI_MAX(sum->unexplained_ns, 0);
    row->ranks_at[(size_t)jsi_clamp(LEVELS * extra_ns / (sum->usual_ns + extra_ns), 0, LEVELS - 1)]++;
}

static bool is_slow_to_answer(const jsi_stretch *stretch) {
    return JSI_MIN(stretch->polling_ns, stretch->asleep_ns) > jsi_stretch_ns(stretch) / 2 &&
           stretch->asleep_ns > LONG_NAP_NS * stretch->sleeps;
}

static jsi_lateness lateness_of(const jsi_stretch *stretch, const jsi_excess *excess) {
    double outside = (excess->extra_ns + excess->novel_ns) / jsi_stretch_ns(stretch);
    if (stretch->halted || is_slow_to_answer(stretch))
        outside = JSI_MAX(outside, stretch->asleep_ns / jsi_stretch_ns(stretch));
    double inside =
        (excess->inside_ns - excess->by_sign[JSI_SIGN_TRANSFER] + excess->unsteady_ns) / jsi_stretch_ns(stretch);
    return (jsi_lateness){outside,
                          excess->larger_messages || is_slow_to_answer(stretch) ? 1 : JSI_MAX(outside, 0) + inside,
                          excess->by_sign[JSI_SIGN_TRANSFER] / jsi_stretch_ns(stretch),
                          JSI_MIN(excess->by_sign[JSI_SIGN_SLOW_CORE], excess->extra_ns) / jsi_stretch_ns(stretch),
                          jsi_outside_ns(stretch) / jsi_stretch_ns(stretch)};
}

static bool was_spared(const jsi_excess *lap) {
    double clear_ns = CLEAR_CHANGE * lap->usual_ns;
    return lap->extra_ns + lap->novel_ns + SURE_DEVIATIONS * sqrt(lap->variance) < clear_ns &&
           lap->extra_call_ns > clear_ns;
}

/* A rank that waits in a long call takes part all along, with what its lap shows. */
static void add_moments(const jsi_examined *rank, const jsi_peers *peers, jsi_table *moments) {
    const jsi_history *history = &rank->history;
    bin_sum open = {0};
    for (size_t first = 0, end; first < history->stretches.count; first = end) {
        jsi_stretch lap;
        jsi_excess all = {0};
        end = jsi_history_lap(history, first, &lap);
        for (size_t i = first; i < end; i++) jsi_excess_add(&all, &rank->excess.items[i]);
        double unexplained_ns = all.by_sign[JSI_SIGN_WORK];
        if (jsi_sleeps_by_design(&rank->usual)) unexplained_ns += all.by_sign[JSI_SIGN_SLEEP];
        for (size_t i = first; i < end; i++) {
            const jsi_stretch *stretch = &history->stretches.items[i];
            bin_range bins = bins_of(peers, stretch->begin_ns, stretch->end_ns);
            double part = jsi_stretch_ns(stretch) / jsi_stretch_ns(&lap) / (double)(bins.last - bins.first + 1);
            jsi_lateness lateness = lateness_of(stretch, &rank->excess.items[i]);
            for (size_t bin = bins.first; bin <= bins.last; bin++) {
                if (bin != open.bin) {
                    add_moment(moments, history->group, &open);
                    open = (bin_sum){.bin = bin};
                }
                open.usual_ns += part * all.usual_ns;
                open.unexplained_ns += part * unexplained_ns;
                open.lateness = later_of(open.lateness, lateness);
                open.slow_core_ns += part * all.by_sign[JSI_SIGN_SLOW_CORE];
                open.asleep_ns += rank->excess.items[i].by_sign[JSI_SIGN_SLEEP] / (double)(bins.last - bins.first + 1);
                open.spared |= was_spared(&all);
            }
        }
    }
    add_moment(moments, history->group, &open);
}

static totals_row totals_of(const jsi_examined *rank) {
    const jsi_sighting *rival = jsi_main_rival(&rank->history, 0, INFINITY);
    totals_row totals = {.observed = rank->history.observed,
                         .ranks = 1,
                         .crowded = jsi_is_crowded(&rank->usual) && (!rival || rival->in_job),
                         .with_probe = rank->usual.core.probe_ns > 0,
                         .with_instructions = rank->history.counts_instructions};
    JSI_EACH (excess, rank->excess) {
        totals.compared_ns += excess->usual_ns + excess->extra_ns;
        totals.computing_ns += excess->usual_ns + excess->extra_ns + excess->novel_ns;
    }
    return totals;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_examined *rank = &context->work[stream->thread];
    jsi_examine(rank, stream, NULL);
    if (!rank->excess.count) return;
    add_moments(rank, context->peers, &out[MOMENTS]);
    if (rank->main_end_ns > rank->main_begin_ns) {
        jsi_profile *profile = jsi_table_append(&out[PROFILES]);
        *profile = jsi_profile_of(rank);
        jsi_place_rank(profile, rank, stream);
        profile->phases_ns = jsi_phases_add(&out[PHASES], &rank->history, &rank->usual);
    }
    totals_row totals = totals_of(rank);
    jsi_table_add(&out[TOTALS], &totals, 1);
}

/* The lower median, so that a change on half of the ranks is not common. NAN with fewer than `least_ranks`. */
static double common_level(const moment_row *row, uint64_t least_ranks) {
    uint64_t count = 0, below = 0;
    for (unsigned level = 0; row && level < LEVELS; level++) count += row->ranks_at[level];
    if (count < least_ranks) return NAN;
    unsigned level = 0;
    while ((below += row->ranks_at[level]) < (count + 1) / 2) level++;
    return level ? (level + 0.5) / LEVELS : 0;
}

static bool is_clear(double level) { return level > CLEAR_CHANGE / (1 + CLEAR_CHANGE); }

static bool is_lopsided(const moment_row *row) {
    return row && row->spared >= SPARED_SHARE * row->ranks && is_clear(common_level(row, 2));
}

/* The slowest rank's level, as the mean over some bins. */
static double top_level(const jsi_table *moments, size_t first, size_t end) {
    double sum = 0;
    for (size_t bin = first; bin < end; bin++) {
        unsigned top = 0;
        for (size_t group = 0; group < JSI_GROUPS; group++) {
            const moment_row *row = jsi_table_find(moments, group * MAX_BINS + bin);
            for (unsigned level = top; row && level < LEVELS; level++)
                if (row->ranks_at[level]) top = level;
        }
        sum += (top + 0.5) / LEVELS;
    }
    return sum / (double)(end - first);
}

/* Of two ranks that are slow at once none is spared. But a phase would have slowed the rank that was slow already. */
static void part_overlapping_faults(jsi_peers *peers, const jsi_table *moments) {
    for (size_t first = 0, end = 0; first < peers->bins; first = ++end) {
        while (end < peers->bins && is_clear(jsi_all_peers_common(peers, end))) end++;
        if (end == first || first < BORDER_BINS || end + BORDER_BINS > peers->bins) continue;
        double least = NEARLY * top_level(moments, first, end);
        if (top_level(moments, first - BORDER_BINS, first) < least ||
            top_level(moments, end, end + BORDER_BINS) < least)
            continue;
        bool one_sided = true;
        for (size_t i = 0; i < BORDER_BINS; i++)
            one_sided &= jsi_all_peers_common(peers, first - 1 - i) + jsi_all_peers_common(peers, end + i) < least;
        for (size_t group = 0; one_sided && group <= JSI_GROUPS; group++)
            memset(&peers->common[group * peers->bins + first], 0, (end - first) * sizeof *peers->common);
    }
}

/* Returns the slowest core's slowdown. */
static double settle_bin(jsi_peers *peers, const jsi_table *moments, size_t bin) {
    moment_row all = {0};
    for (size_t group = 0; group < JSI_GROUPS; group++) {
        const moment_row *row = jsi_table_find(moments, group * MAX_BINS + bin);
        if (row) merge_moments(&all, row);
        peers->common[group * peers->bins + bin] = is_lopsided(row) ? 0 : common_level(row, 2);
        peers->lopsided[bin] |= is_lopsided(row);
    }
    /* A job of one rank is its own peer. One rank picked out of a larger job has none. */
    double among_all = common_level(&all, peers->all_ranks && peers->rank_count == 1 ? 1 : 2);
    peers->common[JSI_GROUPS * peers->bins + bin] = peers->lopsided[bin] ? 0 : NAN;
    for (size_t group = 0; group <= JSI_GROUPS; group++)
        if (isnan(peers->common[group * peers->bins + bin]))
            peers->common[group * peers->bins + bin] = isnan(among_all) ? 0 : among_all;
    peers->asleep_share[bin] = all.asleep_ns / peers->bin_ns;
    /* A rank that was not seen may have been late. */
    peers->lateness[bin] = peers->all_ranks ? all.lateness : (jsi_lateness){.outside = 1, .anywhere = 1};
    double beyond = peers->lateness[bin].transfer - peers->lateness[bin].anywhere;
    if (beyond > JSI_MIN_BAR) peers->most_transfer_ns += beyond * peers->bin_ns;
    return all.slowdown;
}

static void settle_bins(jsi_peers *peers, const jsi_table *moments) {
    double *values = JSI_NEW(double, peers->bins);
    for (size_t bin = 0; bin < peers->bins; bin++) values[bin] = settle_bin(peers, moments, bin);
    if (peers->rank_count == 2) part_overlapping_faults(peers, moments);
    peers->usual_slowdown = jsi_quantile(values, peers->bins, JSI_CALM_QUANTILE);
    for (size_t bin = 0; bin < peers->bins; bin++) values[bin] = peers->lateness[bin].outside;
    peers->usual_lateness = jsi_quantile(values, peers->bins, JSI_CALM_QUANTILE);
    for (size_t bin = 0; bin < peers->bins; bin++) values[bin] = peers->lateness[bin].core;
    peers->usual_core_lateness = jsi_quantile(values, peers->bins, JSI_CALM_QUANTILE);
    free(values);
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_profile *)a)->rank, ((const jsi_profile *)b)->rank);
}

/* Bins are whole epochs, and begin where epochs do. */
static jsi_peers empty_peers(const jsi_job *job) {
    jsi_peers peers = {.begin_ns = (double)job->from_ns - (double)((job->start_unix_ns + job->from_ns) % JSI_EPOCH_NS)};
    double length_ns = JSI_MAX((double)job->until_ns - peers.begin_ns, 1);
    peers.bin_ns = ceil(length_ns / MAX_BINS / JSI_EPOCH_NS) * JSI_EPOCH_NS;
    peers.bins = (size_t)ceil(length_ns / peers.bin_ns);
    peers.common = JSI_NEW(double, (JSI_GROUPS + 1) * peers.bins);
    peers.asleep_share = JSI_NEW(double, peers.bins);
    peers.lopsided = JSI_NEW(bool, peers.bins);
    peers.lateness = JSI_NEW(jsi_lateness, peers.bins);
    return peers;
}

jsi_peers jsi_peers_find(jsi_job *job, jsi_examined *work) {
    jsi_peers peers = empty_peers(job);
    jsi_table tables[TABLES] = {JSI_KEYED(moment_row, merge_moments), JSI_LIST(jsi_profile), jsi_phases_table(),
                                JSI_KEYED(totals_row, merge_totals)};
    jsi_pass pass = {"Learning what is usual", JSI_HISTORY_RECORDS, map_rank, .context = &(pass_context){&peers, work}};
    jsi_run_pass(job, &pass, tables, TABLES);

    const totals_row *totals = jsi_table_row(&tables[TOTALS], 0);
    peers.rank_count = totals->ranks;
    peers.all_ranks = totals->ranks == job->rank_count;
    peers.observed = totals->observed;
    peers.crowded_ranks = totals->crowded;
    peers.ranks_with_probe = totals->with_probe;
    peers.ranks_with_instructions = totals->with_instructions;
    peers.computing_ns = totals->computing_ns;
    peers.compared_ns = totals->compared_ns;
    settle_bins(&peers, &tables[MOMENTS]);
    peers.phases = tables[PHASES];
    peers.profiles = tables[PROFILES];
    jsi_table_sort(&peers.profiles, by_rank);
    if (peers.profiles.count == job->rank_count) peers.crowded_ranks -= jsi_find_hidden_rivals(&peers.profiles);
    jsi_table_free(&tables[MOMENTS]);
    jsi_table_free(&tables[TOTALS]);
    return peers;
}

void jsi_peers_free(jsi_peers *peers) {
    free(peers->common);
    free(peers->asleep_share);
    free(peers->lopsided);
    free(peers->lateness);
    jsi_table_free(&peers->profiles);
    jsi_table_free(&peers->phases);
}

const jsi_profile *jsi_peers_profile(const jsi_peers *peers, uint32_t rank) {
    const jsi_table *all = &peers->profiles;
    return all->count ? bsearch(&(jsi_profile){.rank = rank}, all->items, all->count, sizeof(jsi_profile), by_rank)
                      : NULL;
}

double jsi_peers_common(const jsi_peers *peers, uint64_t group, double begin_ns, double end_ns) {
    bin_range bins = bins_of(peers, begin_ns, end_ns);
    double sum = 0;
    for (size_t bin = bins.first; bin <= bins.last; bin++) sum += peers->common[group % JSI_GROUPS * peers->bins + bin];
    return sum / (double)(bins.last - bins.first + 1);
}

double jsi_all_peers_common(const jsi_peers *peers, size_t bin) {
    return peers->common[JSI_GROUPS * peers->bins + bin];
}

bool jsi_peers_were_lopsided(const jsi_peers *peers, double begin_ns, double end_ns) {
    bin_range bins = bins_of(peers, begin_ns, end_ns);
    size_t count = 0;
    for (size_t bin = bins.first; bin <= bins.last; bin++) count += peers->lopsided[bin];
    return 2 * count > bins.last - bins.first + 1;
}

double jsi_peers_asleep_ns(const jsi_peers *peers, double begin_ns, double end_ns) {
    bin_range bins = bins_of(peers, begin_ns, end_ns);
    double sum = 0;
    for (size_t bin = bins.first; bin <= bins.last; bin++) sum += peers->asleep_share[bin];
    /* The others' epochs may reach beyond the span on either side, but a long bin holds other times too. */
    double count = (double)(bins.last - bins.first + 1);
    return sum * JSI_MIN(peers->bin_ns, (end_ns - begin_ns + 2 * JSI_EPOCH_NS) / count);
}

double jsi_peers_core_lateness(const jsi_peers *peers, double begin_ns, double end_ns) {
    return jsi_peers_lateness(peers, begin_ns, end_ns).core - peers->usual_core_lateness;
}

bool jsi_peers_were_late(const jsi_peers *peers, double begin_ns, double end_ns) {
    const double clear_share = 0.1;
    return jsi_peers_lateness(peers, begin_ns, end_ns).outside > peers->usual_lateness + clear_share;
}

jsi_lateness jsi_peers_lateness(const jsi_peers *peers, double begin_ns, double end_ns) {
    bin_range bins = bins_of(peers, begin_ns, end_ns);
    jsi_lateness latest = {0};
    for (size_t bin = bins.first; bin <= bins.last; bin++) latest = later_of(latest, peers->lateness[bin]);
    return latest;
}
