#include "aggregate/waits/untraced.h"

#include "aggregate/waits/busiest.h"

#include <math.h>

/* Apart from waiting, an untraced call is taken to last within this factor of the traced ones. */
static const double WORK_SPREAD = 1.25;
/* The ranks that were late in the windows are blamed for at most this many times what they caused there per call. */
static const double MAX_BLAME = 2;
/* A rank is taken for the last to reach a collective if its calls are this much shorter than the waiting rank's. */
static const double LATE_COMER_SHARE = 0.5;
/* Where this share of a site's collectives was traced whole, the trace says more than the summaries. */
static const double TELLING_SHARE = 0.5;

/* Calls of which everything that they could wait for was traced. */
typedef struct {
    uint64_t key; /* the site's, where they are those of all ranks */
    double calls, time_ns, waited_ns;
} evidence;

typedef struct {
    const jsi_wait_tables *found;
    jsi_comparison ranks;
    jsi_table pooled; /* of evidence */
} estimating;

/* One rank's site, while it is estimated. */
typedef struct {
    const estimating *work;
    const jsi_stepped_site *sums;
    uint32_t rank;
    evidence own;
    const evidence *pooled; /* or null */
    jsi_table *out;
} place;

static evidence evidence_at(const jsi_wait_tables *found, uint64_t key) {
    const jsi_traced_site *site = jsi_table_find(&found->matching.sites, key);
    const jsi_site_verdict *verdict = jsi_table_find(&found->verdicts, key), none = {0};
    if (!site) return (evidence){0};
    if (!verdict) verdict = &none;
    return (evidence){site->site, (double)jsi_minus_or_zero(site->whole_calls, verdict->open_calls),
                      (double)jsi_minus_or_zero(site->whole_time_ns, verdict->open_time_ns),
                      .waited_ns = (double)verdict->waited_ns};
}

static double work_per_call_ns(const evidence *seen) { return fmax(seen->time_ns - seen->waited_ns, 0) / seen->calls; }

static void add_estimate(const place *at, jsi_pattern pattern, const jsi_extreme *late, double time_ns) {
    jsi_wait wait = {.site = at->sums->key,
                     .time_ns = time_ns,
                     .rank = at->rank,
                     .late_rank = JSI_NO_PEER,
                     .pattern = pattern,
                     .estimated = true};
    if (at->work->ranks.is_pair) wait.late_rank = 1 - (int32_t)at->rank;
    if (late) wait.late_rank = (int32_t)late->rank;
    if (late) wait.late_site = late->site;
    jsi_add_wait(at->out, wait, false);
}

/* ---- From the windows ---- */

/* The share of the time that was waiting carries over to the untraced calls, as far as their number allows: what is
 * left of them must be about as long as what was left of the traced ones. */
static double whole_run_wait_ns(const place *at) {
    const evidence *seen = at->own.calls > 0 ? &at->own : at->pooled;
    if (!seen || seen->calls == 0) return at->sums->time_ns - at->sums->least_ns;
    double calls = fmax(at->sums->calls - at->own.calls, 0), time_ns = fmax(at->sums->time_ns - at->own.time_ns, 0);
    double work_ns = calls * work_per_call_ns(seen), carried_ns = time_ns * seen->waited_ns / fmax(seen->time_ns, 1);
    return at->own.waited_ns +
           fmax(jsi_clamp(carried_ns, time_ns - work_ns * WORK_SPREAD, time_ns - work_ns / WORK_SPREAD), 0);
}

static jsi_pattern commonest_pattern(const place *at) {
    const jsi_site_patterns *seen = jsi_table_find(&at->work->found->patterns, at->sums->key);
    jsi_pattern commonest = at->sums->pattern;
    for (jsi_pattern pattern = 0; seen && pattern < JSI_PATTERNS; pattern++)
        if (seen->time_ns[pattern] > seen->time_ns[commonest]) commonest = pattern;
    return commonest;
}

static void scale_traced_waits(const place *at, jsi_table *scales) {
    uint64_t key = jsi_place_key(at->rank, at->sums->key);
    const jsi_traced_site *seen = jsi_table_find(&at->work->found->matching.sites, key);
    const jsi_site_verdict *verdict = jsi_table_find(&at->work->found->verdicts, key);
    bool all_traced = at->own.calls > 0 && at->own.calls >= at->sums->calls;
    double traced_ns = verdict ? (double)verdict->traced_ns : 0;
    double total_ns = all_traced ? traced_ns : fmax(whole_run_wait_ns(at), traced_ns);
    double most_scale = seen ? MAX_BLAME * fmax(at->sums->calls / fmax((double)seen->calls, 1), 1) : 0;
    double scale = traced_ns > 0 ? fmin(total_ns / traced_ns, most_scale) : 0;
    if (scale > 0) jsi_table_add(scales, &(jsi_wait_scale){key, scale, !all_traced}, 1);
    add_estimate(at, commonest_pattern(at), NULL, floor(total_ns - scale * traced_ns));
}

/* ---- From the other ranks' summaries ---- */

static bool may_wait(const place *at, const jsi_collective_site *traced) {
    if (at->sums->pattern != JSI_EARLY_REDUCE) return true;
    if (traced && !traced->off_world && traced->root >= 0) return (uint32_t)traced->root == at->rank;
    const jsi_extreme *longest = jsi_longest_stay(&at->work->ranks, at->sums);
    return traced || (longest && longest->rank == at->rank);
}

/* The last rank to arrive does not wait, so its calls show what the collective itself takes. */
static void compare_with_members(const place *at) {
    const jsi_comparison *ranks = &at->work->ranks;
    const jsi_collective_site *traced = jsi_table_find(&at->work->found->collective_sites, at->sums->key);
    const jsi_extreme *quickest = jsi_quickest_call(ranks, at->sums);
    jsi_pattern pattern = at->sums->pattern;
    if (!quickest || !may_wait(at, traced)) return;
    double work_ns = at->pooled && at->pooled->calls > 0 ? work_per_call_ns(at->pooled) : quickest->least;
    for (size_t step = 0; step < ranks->steps.count; step++) {
        const jsi_step_sum *own = &at->sums->by_step[step];
        const jsi_extreme *late = jsi_latest_comer(ranks, at->sums, step);
        if (own->calls <= 0 || !late || (late->ranks == 1 && late->rank == at->rank && pattern == JSI_LATE_BROADCAST))
            continue;
        double waited_ns = fmax(own->time_ns - own->calls * work_ns, 0);
        double blamed_ns = fmin(own->time_ns - own->calls * late->least, waited_ns);
        if (late->least > LATE_COMER_SHARE * own->time_ns / own->calls) blamed_ns = 0;
        /* No rank but the root waits in a reduction, so the calls do not show who is last. */
        jsi_extreme culprit = *late;
        if (pattern == JSI_EARLY_REDUCE && jsi_busiest(ranks, step)->rank != late->rank)
            culprit = *jsi_busiest(ranks, step);
        /* The summaries do not say who shares a communicator with whom. */
        if (culprit.rank == at->rank || (traced && traced->off_world)) blamed_ns = 0;
        add_estimate(at, pattern, &culprit, blamed_ns);
        add_estimate(at, pattern, NULL, waited_ns - blamed_ns);
    }
}

static void estimate_rank(jsi_stream *stream, jsi_table *scales, const void *context) {
    const estimating *work = context;
    jsi_table own = jsi_wait_table();
    jsi_site_steps own_sums;
    jsi_read_site_steps(stream, &work->ranks.steps, &work->found->collective_sites, &own_sums);
    JSI_EACH_ROW (jsi_stepped_site, sums, own_sums.sites) {
        if (!sums->pattern) continue;
        uint64_t key = jsi_place_key(stream->rank->rank, sums->key);
        place at = {work,
                    sums,
                    stream->rank->rank,
                    evidence_at(work->found, key),
                    jsi_table_find(&work->pooled, sums->key),
                    .out = &own};
        if (sums->by_step && at.own.calls < TELLING_SHARE * sums->calls)
            compare_with_members(&at);
        else
            scale_traced_waits(&at, scales);
    }
    jsi_hand_in_waits(work->found->waits, stream->thread, &own);
    jsi_table_free(&own);
    jsi_site_steps_free(&own_sums);
}

void jsi_estimate_waits(const jsi_job *job, jsi_wait_tables *found) {
    estimating work = {found, jsi_compare_ranks(job, &found->collective_sites),
                       .pooled = JSI_KEYED(evidence, jsi_keep_first)};
    JSI_EACH_ROW (jsi_traced_site, site, found->matching.sites) {
        evidence own = evidence_at(found, site->key), *all = jsi_table_row(&work.pooled, site->site);
        all->calls += own.calls;
        all->time_ns += own.time_ns;
        all->waited_ns += own.waited_ns;
    }
    jsi_pass pass = {"Estimating waits", JSI_WANT(EPOCH), estimate_rank, .context = &work};
    jsi_run_pass(job, &pass, &found->scales, 1);
    found->estimated = true;
    jsi_estimate_path(job, &work.ranks, found);
    jsi_table_free(&work.ranks.extremes);
    jsi_table_free(&work.pooled);
}
