#include "aggregate/waits/site_steps.h"

/* Long enough to hold a few epochs, whose edges do not fall alike on all ranks. */
#define SHORTEST_STEP_NS (250 * JSI_MS)

/* What is compared, beside the steps. */
enum { QUICKEST_CALL = JSI_MAX_STEPS, LONGEST_STAY };

static jsi_steps steps_of(const jsi_job *job) {
    uint64_t span_ns = JSI_MAX(job->until_ns - job->from_ns, 1);
    size_t count = JSI_MIN(JSI_MAX(span_ns / SHORTEST_STEP_NS, 1), JSI_MAX_STEPS);
    return (jsi_steps){job->from_ns, (double)span_ns / (double)count, count};
}

size_t jsi_step_at(const jsi_steps *steps, uint64_t time_ns) {
    return (size_t)JSI_MIN((double)jsi_minus_or_zero(time_ns, steps->from_ns) / steps->length_ns,
                           (double)steps->count - 1);
}

double jsi_share_in_step(const jsi_steps *steps, size_t step, const jsi_epoch *epoch) {
    double begin_ns = (double)steps->from_ns + (double)step * steps->length_ns;
    return jsi_overlap(begin_ns, begin_ns + steps->length_ns, (double)epoch->begin_ns, (double)epoch->end_ns) /
           (double)JSI_MAX(epoch->end_ns - epoch->begin_ns, 1);
}

static jsi_stepped_site *site_of(jsi_site_steps *own_sums, jsi_stream *stream, const jsi_table *collective_sites,
                                 uint32_t id) {
    if (id < own_sums->positions.capacity && own_sums->positions.items[id])
        return jsi_table_at(&own_sums->sites, own_sums->positions.items[id] - 1);
    jsi_stepped_site *site = jsi_table_row(&own_sums->sites, jsi_stream_site_key(stream, id));
    jsi_need(JSI_RESERVE(own_sums->positions, id + 1));
    own_sums->positions.items[id] = (uint32_t)(site - (jsi_stepped_site *)own_sums->sites.items) + 1;
    if (site->function) return site;
    jsi_site named = jsi_stream_site(stream, id);
    const jsi_collective_site *traced = jsi_table_find(collective_sites, site->key);
    site->function = jsi_hash_text(named.function, 0) | 1;
    site->completes_requests = named.kind == JSI_CALL_WAIT || named.kind == JSI_CALL_POLL;
    site->pattern = traced                               ? traced->pattern
                    : named.flags & JSI_SITE_NONBLOCKING ? JSI_NO_PATTERN
                                                         : jsi_pattern_of(named.kind);
    if (site->pattern >= JSI_WAIT_AT_BARRIER) site->by_step = JSI_NEW(jsi_step_sum, JSI_MAX_STEPS);
    return site;
}

/* The steps that an epoch touches, and its share in each. */
typedef struct {
    size_t first, last;
    double shares[JSI_MAX_STEPS];
} spread;

static void add_calls(jsi_stepped_site *site, const spread *over, jsi_step_sum sum) {
    site->calls += sum.calls;
    site->time_ns += sum.time_ns;
    for (size_t step = over->first; site->by_step && step <= over->last; step++) {
        site->by_step[step].calls += sum.calls * over->shares[step];
        site->by_step[step].time_ns += sum.time_ns * over->shares[step];
    }
}

void jsi_read_site_steps(jsi_stream *stream, const jsi_steps *steps, const jsi_table *collective_sites,
                         jsi_site_steps *own_sums) {
    *own_sums = (jsi_site_steps){.sites = JSI_KEYED(jsi_stepped_site, jsi_keep_first)};
    spread over;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        double useful_ns = (double)jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns, epoch->metrics[JSI_MPI_NS]);
        over.first = jsi_step_at(steps, epoch->begin_ns);
        over.last = jsi_step_at(steps, epoch->end_ns);
        for (size_t step = over.first; step <= over.last; step++)
            own_sums->useful_ns[step] += useful_ns * (over.shares[step] = jsi_share_in_step(steps, step, epoch));
        JSI_EACH (edge, epoch->edges) {
            double calls = (double)edge->count, polling_ns = edge->flags & JSI_EDGE_WAITING ? edge->compute_ns : 0;
            if (edge->flags & JSI_EDGE_AFTER_FAILED_POLL)
                add_calls(site_of(own_sums, stream, collective_sites, edge->from), &over, (jsi_step_sum){-calls, 0});
            jsi_stepped_site *site = site_of(own_sums, stream, collective_sites, edge->site);
            add_calls(site, &over, (jsi_step_sum){calls, edge->call_ns + polling_ns});
            site->bytes += (double)edge->bytes;
            if (!(edge->flags & JSI_EDGE_WAITING))
                site->least_ns += JSI_MIN(edge->least_call_ns * calls, edge->call_ns);
        }
    }
}

void jsi_site_steps_free(jsi_site_steps *own_sums) {
    JSI_EACH_ROW (jsi_stepped_site, site, own_sums->sites) free(site->by_step);
    jsi_table_free(&own_sums->sites);
    free(own_sums->positions.items);
}

/* ---- Comparing ranks ---- */

typedef struct {
    jsi_steps steps;
    const jsi_table *collective_sites;
} comparing;

static void keep_least(void *into, const void *from) {
    jsi_extreme *a = into;
    const jsi_extreme *b = from;
    uint64_t ranks = a->ranks + b->ranks;
    if (b->least < a->least) *a = *b;
    a->ranks = ranks;
}

static void enter(jsi_table *extremes, uint64_t group, size_t what, double value, uint64_t rank, uint64_t site) {
    jsi_table_add(extremes, &(jsi_extreme){jsi_hash_pair(group, what), 1, value, rank, site}, 1);
}

/* Ranks that reach one collective by different paths still call the same function equally often. */
static uint64_t group_by_count(const jsi_stepped_site *site) {
    return jsi_hash_pair(site->function, (uint64_t)site->calls);
}

static void enter_site(jsi_table *extremes, uint64_t group, const jsi_stepped_site *site, uint64_t rank) {
    enter(extremes, group, QUICKEST_CALL, site->least_ns / site->calls, rank, site->key);
    enter(extremes, group, LONGEST_STAY, -site->time_ns, rank, site->key);
    /* Only the root of a broadcast has bytes. Where a wait completes it, no rank has. */
    if (site->pattern == JSI_LATE_BROADCAST && site->bytes == 0 && !site->completes_requests) return;
    for (size_t step = 0; step < JSI_MAX_STEPS; step++)
        if (site->by_step[step].calls > 0)
            enter(extremes, group, step, site->by_step[step].time_ns / site->by_step[step].calls, rank, site->key);
}

static void enter_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    const comparing *work = context;
    jsi_site_steps own_sums;
    jsi_read_site_steps(stream, &work->steps, work->collective_sites, &own_sums);
    for (size_t step = 0; step < work->steps.count; step++)
        enter(out, 0, step, -own_sums.useful_ns[step], stream->rank->rank, 0);
    JSI_EACH_ROW (jsi_stepped_site, site, own_sums.sites) {
        if (!site->by_step || site->calls <= 0) continue;
        enter_site(out, site->key, site, stream->rank->rank);
        enter_site(out, group_by_count(site), site, stream->rank->rank);
    }
    jsi_site_steps_free(&own_sums);
}

jsi_comparison jsi_compare_ranks(const jsi_job *job, const jsi_table *collective_sites) {
    comparing work = {steps_of(job), collective_sites};
    jsi_comparison ranks = {work.steps, JSI_KEYED(jsi_extreme, keep_least), job->ranks.count,
                            job->rank_count == 2 && job->ranks.count == 2};
    jsi_span span = jsi_scope_span(job);
    jsi_pass pass = {"Comparing ranks", JSI_WANT(EPOCH), enter_rank, &work, .whole_run = true, .span = &span};
    jsi_run_pass(job, &pass, &ranks.extremes, 1);
    return ranks;
}

static const jsi_extreme *extreme_of(const jsi_comparison *ranks, const jsi_stepped_site *site, size_t what) {
    const jsi_extreme *here = jsi_table_find(&ranks->extremes, jsi_hash_pair(site->key, QUICKEST_CALL));
    bool all_here = here && here->ranks == ranks->rank_count;
    return jsi_table_find(&ranks->extremes, jsi_hash_pair(all_here ? site->key : group_by_count(site), what));
}

const jsi_extreme *jsi_quickest_call(const jsi_comparison *ranks, const jsi_stepped_site *site) {
    return extreme_of(ranks, site, QUICKEST_CALL);
}

const jsi_extreme *jsi_longest_stay(const jsi_comparison *ranks, const jsi_stepped_site *site) {
    return extreme_of(ranks, site, LONGEST_STAY);
}

const jsi_extreme *jsi_latest_comer(const jsi_comparison *ranks, const jsi_stepped_site *site, size_t step) {
    return extreme_of(ranks, site, step);
}

const jsi_extreme *jsi_busiest(const jsi_comparison *ranks, size_t step) {
    return jsi_table_find(&ranks->extremes, jsi_hash_pair(0, step));
}
