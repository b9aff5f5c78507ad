#include "aggregate/diagnosis/compare.h"

#include "aggregate/math/statistics.h"
#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

/* More bins would make the partial results large. What they miss in a long run shows later, as the same episode on
 * most ranks. */
enum { MAX_BINS = 1024, LEVELS = 50, GROWTH_SLICES = 4 * JSI_QUARTERS };

enum { BINS, PROFILES, EDGES, COVERAGE, TABLES };

/* The ranks of one role in one bin. */
typedef struct {
    uint64_t key, role;
    uint32_t bin, ranks, waiting;
    uint32_t ranks_at[LEVELS]; /* by the share of their computing that is above the baseline */
    jsi_lateness lateness;
    double slowdown; /* of the slowest core */
    double excess_ns, unmatched;
} bin_row;

/* One rank's part in one bin. */
typedef struct {
    size_t bin;
    double baseline_ns, unexplained_ns, slow_core_ns, excess_ns, unmatched;
    bool present, waiting;
    jsi_lateness lateness;
} bin_sum;

static void merge_bins(void *into, const void *from) {
    bin_row *sum = into;
    const bin_row *more = from;
    for (unsigned i = 0; i < LEVELS; i++) sum->ranks_at[i] += more->ranks_at[i];
    sum->ranks += more->ranks;
    sum->waiting += more->waiting;
    sum->excess_ns += more->excess_ns;
    sum->unmatched += more->unmatched;
    sum->lateness = jsi_later_of(sum->lateness, more->lateness);
    sum->slowdown = JSI_MAX(sum->slowdown, more->slowdown);
}

static void merge_edges(void *into, const void *from) {
    jsi_shared_edge *a = into;
    const jsi_shared_edge *b = from;
    *a = (jsi_shared_edge){a->key,
                           a->compute_ns + b->compute_ns,
                           a->ranks + b->ranks,
                           a->time + b->time,
                           a->time_squares + b->time_squares,
                           a->count + b->count,
                           a->probe + b->probe};
}

static void merge_coverage(void *into, const void *from) {
    jsi_diagnosis_coverage *a = into;
    const jsi_diagnosis_coverage *b = from;
    *a = (jsi_diagnosis_coverage){0,
                                  a->observed | b->observed,
                                  a->ranks + b->ranks,
                                  a->ranks_with_probe + b->ranks_with_probe,
                                  a->ranks_with_instructions + b->ranks_with_instructions,
                                  a->computing_ns + b->computing_ns,
                                  a->compared_ns + b->compared_ns};
}

/* ---- Each rank over time ---- */

static void add_to_bin(jsi_table *bins, uint64_t role, const bin_sum *sum) {
    if (!sum->present) return;
    bin_row *row = jsi_table_row(bins, role + sum->bin);
    row->role = role;
    row->bin = (uint32_t)sum->bin;
    row->ranks++;
    row->waiting += sum->waiting;
    row->lateness = jsi_later_of(row->lateness, sum->lateness);
    row->excess_ns += sum->excess_ns;
    row->unmatched += sum->unmatched;
    if (sum->baseline_ns <= 0) return;
    row->slowdown = JSI_MAX(row->slowdown, sum->slow_core_ns / sum->baseline_ns);
    double extra_ns = JSI_MAX(sum->unexplained_ns, 0);
    row->ranks_at[(size_t)jsi_clamp(LEVELS * extra_ns / (sum->baseline_ns + extra_ns), 0, LEVELS - 1)]++;
}

static jsi_lateness lateness_of(const jsi_interval *interval, const jsi_excess *excess) {
    double length_ns = jsi_interval_ns(interval), outside = (excess->extra_ns + excess->novel_ns) / length_ns;
    double transfer = excess->by_symptom[JSI_SYMPTOM_TRANSFER] / length_ns;
    bool naps = JSI_MIN(interval->polling_ns, interval->asleep_ns) > length_ns / 2 &&
                interval->asleep_ns > JSI_LONG_NAP_NS * interval->sleeps;
    if (interval->halted || naps) outside = JSI_MAX(outside, interval->asleep_ns / length_ns);
    double inside = (excess->inside_ns + excess->unsteady_ns) / length_ns - transfer;
    return (jsi_lateness){outside, excess->larger_ns > 0 || naps ? 1 : JSI_MAX(outside, 0) + inside, transfer,
                          jsi_outside_ns(interval) / length_ns};
}

static bool only_waited(const jsi_excess *segment, double length_ns) {
    double own_ns = segment->extra_ns + segment->novel_ns + JSI_LIKELY_DEVIATIONS * sqrt(segment->variance);
    double waited_ns = segment->extra_call_ns + segment->novel_call_ns;
    return waited_ns > JSI_MINOR_SHARE * length_ns && own_ns < JSI_CLEAR_SHARE * fmax(segment->baseline_ns, waited_ns);
}

/* A rank that waits in a long call takes part all along, with what its segment shows. */
static void add_to_bins(const jsi_attributed *rank, const jsi_peers *peers, jsi_table *rows) {
    const jsi_history *history = &rank->history;
    bin_sum open = {0};
    for (size_t first = 0, end; first < history->intervals.count; first = end) {
        jsi_interval segment;
        jsi_excess all = {0};
        end = jsi_history_segment(history, first, &segment);
        for (size_t i = first; i < end; i++) jsi_excess_add(&all, &rank->excess.items[i]);
        double unexplained_ns = all.by_symptom[JSI_SYMPTOM_WORK];
        if (jsi_sleeps_by_design(&rank->baseline)) unexplained_ns += all.by_symptom[JSI_SYMPTOM_SLEEP];
        bool waiting = only_waited(&all, jsi_interval_ns(&segment));
        for (size_t i = first; i < end; i++) {
            const jsi_interval *interval = &history->intervals.items[i];
            const double *own = rank->excess.items[i].by_symptom;
            jsi_bins bins = jsi_bins_of(peers, interval->begin_ns, interval->end_ns);
            double share = 1 / (double)(bins.last - bins.first + 1),
                   part = share * jsi_interval_ns(interval) / jsi_interval_ns(&segment);
            jsi_lateness lateness = lateness_of(interval, &rank->excess.items[i]);
            for (size_t bin = bins.first; bin <= bins.last; bin++) {
                if (bin != open.bin) {
                    add_to_bin(rows, history->role, &open);
                    open = (bin_sum){.bin = bin};
                }
                open.present = true;
                open.waiting |= waiting;
                open.baseline_ns += part * all.baseline_ns;
                open.unexplained_ns += part * unexplained_ns;
                open.slow_core_ns += part * all.by_symptom[JSI_SYMPTOM_SLOW_CORE];
                open.excess_ns += share * (own[JSI_SYMPTOM_WORK] + own[JSI_SYMPTOM_SLEEP] + own[JSI_SYMPTOM_PAGES]);
                open.unmatched += share * interval->unmatched;
                open.lateness = jsi_later_of(open.lateness, lateness);
            }
        }
    }
    add_to_bin(rows, history->role, &open);
}

/* ---- Each rank over the run ---- */

static double most_loss_ns(const jsi_interval *interval, const jsi_excess *excess) {
    double sum_ns = excess->novel_ns - excess->by_symptom[JSI_SYMPTOM_TRANSFER];
    for (jsi_symptom symptom = 0; symptom < JSI_SYMPTOMS; symptom++) sum_ns += JSI_MAX(excess->by_symptom[symptom], 0);
    return sum_ns < JSI_NOISE_SHARE * jsi_interval_ns(interval) ? 0 : sum_ns;
}

typedef struct {
    double baseline_ns, observed_ns; /* the second without what a slow or taken core added */
} slice;

static double level_of(const slice *first, size_t count) {
    slice sum = {0};
    for (size_t i = 0; i < count; i++)
        sum = (slice){sum.baseline_ns + first[i].baseline_ns, sum.observed_ns + first[i].observed_ns};
    return sum.observed_ns / sum.baseline_ns;
}

/* A fault that begins and stays makes at most two of the three rises from quarter to quarter. */
static void find_growth(const slice slices[GROWTH_SLICES], jsi_profile *profile) {
    const size_t width = GROWTH_SLICES / JSI_QUARTERS;
    double start = fmin(level_of(slices, 1), level_of(slices + 1, 1)),
           end = level_of(slices + GROWTH_SLICES - width, width);
    double rise = end - level_of(slices, width);
    if (!(rise > JSI_CLEAR_SHARE * start)) return;
    profile->growth = end / start;
    profile->grows_steadily = true;
    for (const slice *at = slices + width; at < slices + GROWTH_SLICES; at += width)
        profile->grows_steadily &= level_of(at, width) - level_of(at - width, width) > JSI_UNEVEN_SHARE * rise;
    for (size_t i = 0; i < GROWTH_SLICES; i++)
        profile->growth_ns += slices[i].observed_ns - start * slices[i].baseline_ns;
}

static jsi_profile profile_of(const jsi_attributed *rank) {
    const jsi_baseline *baseline = &rank->baseline;
    jsi_profile profile = {rank->history.rank,
                           rank->history.role,
                           baseline->main_begin_ns,
                           baseline->main_end_ns,
                           .baseline_delay_share = baseline->delay_share,
                           .probe_ns = baseline->core.probe_ns};
    double length_ns = profile.end_ns - profile.begin_ns, slice_ns = length_ns / GROWTH_SLICES, variance = 0,
           probed_ns = 0;
    slice slices[GROWTH_SLICES] = {0};
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_interval *interval = &rank->history.intervals.items[i];
        const jsi_excess *excess = &rank->excess.items[i];
        double loss_ns = most_loss_ns(interval, excess), own_ns = jsi_interval_ns(interval);
        profile.most_loss_ns += loss_ns;
        profile.most_burst_ns = JSI_MAX(profile.most_burst_ns, loss_ns - excess->novel_ns);
        profile.small_call_ns += interval->small_call_ns;
        if (interval->begin_ns < profile.begin_ns || interval->end_ns > profile.end_ns) continue;
        profile.baseline_share += excess->baseline_ns / length_ns;
        profile.steady_share += (jsi_outside_ns(interval) - excess->extra_ns) / length_ns;
        profile.delay_share += jsi_off_core_ns(interval) / length_ns;
        variance += excess->variance;
        if (interval->probe_ns > 0)
            profile.mean_probe_ns += own_ns / (probed_ns += own_ns) * (interval->probe_ns - profile.mean_probe_ns);
        double begin = (interval->begin_ns - profile.begin_ns) / slice_ns, end = begin + own_ns / slice_ns;
        double observed_ns = excess->baseline_ns + excess->extra_ns - excess->by_symptom[JSI_SYMPTOM_SLOW_CORE] -
                             fmin(excess->by_symptom[JSI_SYMPTOM_DELAY], fmax(excess->extra_ns, 0));
        for (size_t at = (size_t)begin; (double)at < end && at < GROWTH_SLICES; at++) {
            double part = jsi_overlap(begin, end, (double)at, (double)at + 1) / (end - begin);
            slices[at] = (slice){slices[at].baseline_ns + part * excess->baseline_ns,
                                 slices[at].observed_ns + part * observed_ns};
            profile.quarter_shares[at * JSI_QUARTERS / GROWTH_SLICES] +=
                part * jsi_outside_ns(interval) * JSI_QUARTERS / length_ns;
        }
    }
    profile.deviation = sqrt(variance) / length_ns;
    profile.asleep_share = baseline->asleep_share * profile.baseline_share;
    profile.paging_share = baseline->paging_share * profile.baseline_share;
    find_growth(slices, &profile);
    return profile;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *peers) {
    jsi_attributed *rank = jsi_read_and_attribute(stream, JSI_WHOLE_RANK, NULL);
    if (!rank->excess.count) return;
    add_to_bins(rank, peers, &out[BINS]);
    if (rank->baseline.main_end_ns > rank->baseline.main_begin_ns)
        *(jsi_profile *)jsi_table_append(&out[PROFILES]) = profile_of(rank);
    for (size_t i = 0; i < rank->history.edges.count; i++) {
        jsi_shared_edge edge = jsi_share_edge(&rank->history, &rank->baseline, i);
        if (edge.compute_ns > 0) jsi_table_add(&out[EDGES], &edge, 1);
    }
    jsi_diagnosis_coverage own = {0, rank->history.observed, 1, rank->baseline.core.probe_ns > 0,
                                  .ranks_with_instructions = rank->history.counts_instructions};
    JSI_EACH (excess, rank->excess) {
        own.compared_ns += excess->baseline_ns + excess->extra_ns;
        own.computing_ns += excess->baseline_ns + excess->extra_ns + excess->novel_ns;
    }
    jsi_table_add(&out[COVERAGE], &own, 1);
}

/* ---- All ranks ---- */

/* The lower median, so that a change on half of the ranks is not common, nor one for which others wait. NAN with fewer
 * than `min_ranks`. */
static double common_level(const bin_row *row, uint64_t min_ranks) {
    uint64_t count = 0, below = 0;
    for (unsigned level = 0; level < LEVELS; level++) count += row->ranks_at[level];
    if (count < min_ranks) return NAN;
    unsigned level = 0;
    while ((below += row->ranks_at[level]) < (count + 1) / 2) level++;
    return level && row->waiting < JSI_SPARED_SHARE * row->ranks ? (level + 0.5) / LEVELS : 0;
}

static void settle_moments(jsi_peers *peers, const bin_row *all) {
    double *slowdowns = JSI_NEW(double, 2 * peers->bins), *latenesses = slowdowns + peers->bins, backlog = 0;
    for (size_t bin = 0; bin < peers->bins; bin++) {
        /* A rank that was not seen may have been late, and may have received anything. */
        backlog += peers->all_ranks ? all[bin].unmatched : NAN;
        bool is_long = fabs(backlog) >= JSI_MIN_BACKLOG + (double)JSI_MANY * peers->rank_count;
        peers->has_backlog |= is_long;
        jsi_lateness lateness = peers->all_ranks ? all[bin].lateness : (jsi_lateness){.outside = 1, .anywhere = 1};
        peers->moments[bin] = (jsi_moment){lateness, (double)all[bin].waiting / JSI_MAX(all[bin].ranks, 1),
                                           all[bin].excess_ns, is_long ? backlog : 0};
        if (lateness.transfer - lateness.anywhere > JSI_NOISE_SHARE)
            peers->most_transfer_ns += (lateness.transfer - lateness.anywhere) * peers->bin_ns;
        /* A change needs two ranks to be common, or all that the job has. */
        peers->everyone.common[bin] =
            fmax(common_level(&all[bin], JSI_MIN(2, peers->all_ranks ? peers->rank_count : 2)), 0);
        slowdowns[bin] = all[bin].slowdown;
        latenesses[bin] = lateness.outside;
    }
    peers->baseline_slowdown = jsi_quantile(slowdowns, peers->bins, JSI_BASELINE_QUANTILE);
    peers->baseline_lateness = jsi_quantile(latenesses, peers->bins, JSI_BASELINE_QUANTILE);
    free(slowdowns);
}

static void settle_bins(jsi_peers *peers, const jsi_table *rows) {
    bin_row *all = JSI_NEW(bin_row, peers->bins);
    JSI_EACH_ROW (bin_row, row, *rows) merge_bins(&all[row->bin], row);
    settle_moments(peers, all);
    free(all);
    JSI_EACH_ROW (bin_row, row, *rows) {
        double level = common_level(row, 2);
        if (isnan(level)) continue;
        jsi_role *role = jsi_table_row(&peers->roles, row->role);
        if (!role->common)
            role->common = memcpy(JSI_NEW(double, peers->bins), peers->everyone.common, peers->bins * sizeof(double));
        role->common[row->bin] = level;
    }
}

/* One of the numbers in a rank's profile. */
typedef struct {
    uint32_t rank;
    uint64_t role;
    double value;
} member;

static double quantile_of(const member *members, size_t count, double share) {
    double *values = JSI_NEW(double, count);
    for (size_t i = 0; i < count; i++) values[i] = members[i].value;
    double found = jsi_quantile(values, count, share);
    free(values);
    return found;
}

/* The lower median, so that half of the ranks may be slow. Where even that rank has clearly more to do than the
 * quickest eighth, and even work would gain something, most ranks are slow, and those few are the reference. */
static double reference_quantile(const jsi_role *role, const member *baselines, size_t count) {
    double low = quantile_of(baselines, count, JSI_BASELINE_QUANTILE), middle = quantile_of(baselines, count, 0.5),
           mean = 0;
    for (size_t i = 0; i < count; i++) mean += baselines[i].value / (double)count;
    bool most_are_slow = role->key && middle > (1 + JSI_CLEAR_SHARE) * low && middle - mean > JSI_NOISE_SHARE;
    return most_are_slow ? JSI_BASELINE_QUANTILE : 0.5;
}

static double *number_in(jsi_profile *profile, size_t offset) { return (double *)((char *)profile + offset); }

static void find_reference(jsi_role *role, const member *members, size_t count, size_t offset) {
    role->has_reference = count > 1;
    if (!role->has_reference) return;
    if (offset == offsetof(jsi_profile, baseline_share)) role->quantile = reference_quantile(role, members, count);
    *number_in(&role->reference, offset) = quantile_of(members, count, role->quantile);
}

static int by_role(const void *left, const void *right) {
    const member *a = left, *b = right;
    return a->role != b->role ? JSI_ORDER(a->role, b->role) : JSI_ORDER(a->rank, b->rank);
}

static void settle_number(const jsi_job *job, jsi_peers *peers, size_t offset) {
    JSI_ARRAY(member) all = {0};
    JSI_EACH_ROW (jsi_profile, own, peers->profiles)
        JSI_PUSH(all, (member){own->rank, own->role, *number_in(own, offset)});
    JSI_GATHER(job->workers, all);
    jsi_table_sort(&(jsi_table){all.items, all.count, .row_bytes = sizeof(member)}, by_role);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].role == all.items[first].role) end++;
        jsi_role *role = jsi_table_find(&peers->roles, all.items[first].role);
        if (role) find_reference(role, all.items + first, end - first, offset);
    }
    find_reference(&peers->everyone, all.items, all.count, offset);
    free(all.items);
}

/* A number at a time, so that no process holds all profiles. The first decides the quantile of the rest. */
static void settle_roles(const jsi_job *job, jsi_peers *peers) {
    static const size_t offsets[] = {offsetof(jsi_profile, baseline_share), offsetof(jsi_profile, steady_share),
                                     offsetof(jsi_profile, asleep_share), offsetof(jsi_profile, paging_share),
                                     offsetof(jsi_profile, probe_ns)};
    jsi_table_sort(&peers->profiles, jsi_by_rank);
    for (size_t i = 0; i < JSI_COUNT(offsets); i++) settle_number(job, peers, offsets[i]);
    for (size_t i = 0; i < JSI_QUARTERS; i++)
        settle_number(job, peers, offsetof(jsi_profile, quarter_shares) + i * sizeof(double));
}

/* Bins are whole epochs, and begin where epochs do. */
static jsi_peers empty_peers(const jsi_job *job) {
    jsi_peers peers = {.begin_ns = (double)job->from_ns - (double)((job->start_unix_ns + job->from_ns) % JSI_EPOCH_NS),
                       .roles = JSI_KEYED(jsi_role, jsi_keep_first)};
    double length_ns = JSI_MAX((double)job->until_ns - peers.begin_ns, 1);
    peers.bin_ns = ceil(length_ns / MAX_BINS / JSI_EPOCH_NS) * JSI_EPOCH_NS;
    peers.bins = (size_t)ceil(length_ns / peers.bin_ns);
    peers.moments = JSI_NEW(jsi_moment, peers.bins);
    peers.everyone.common = JSI_NEW(double, peers.bins);
    return peers;
}

static void free_peers(void *peers) { jsi_peers_free(peers); }

const jsi_compared *jsi_compare_peers(const jsi_job *job) {
    jsi_compared *result;
    if (!JSI_IS_NEW_RESULT(job, result, jsi_compare_peers)) return result;
    jsi_prepare_attribution(job);
    jsi_diagnosis_coverage *coverage = &result->coverage;
    jsi_peers peers = empty_peers(job);
    jsi_table tables[TABLES] = {JSI_KEYED(bin_row, merge_bins), JSI_OWN_LIST(jsi_profile),
                                JSI_KEYED(jsi_shared_edge, merge_edges),
                                JSI_KEYED(jsi_diagnosis_coverage, merge_coverage)};
    jsi_run_pass(job, &(jsi_pass){"Finding baselines", JSI_WANT(EPOCH), map_rank, .context = &peers}, tables, TABLES);
    *coverage = *(jsi_diagnosis_coverage *)jsi_table_row(&tables[COVERAGE], 0);
    peers.rank_count = coverage->ranks;
    peers.all_ranks = coverage->ranks == job->rank_count;
    peers.profiles = tables[PROFILES];
    peers.edges = tables[EDGES];
    settle_bins(&peers, &tables[BINS]);
    settle_roles(job, &peers);
    jsi_table_free(&tables[BINS]);
    jsi_table_free(&tables[COVERAGE]);
    result->peers = peers;
    jsi_release_at_close(job, free_peers, &result->peers);
    return result;
}
