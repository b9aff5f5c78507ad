#include "aggregate/trace/coverage.h"

#include "aggregate/account/regions.h"

/* Tracing stops a little before the last summary is closed. */
static const double WHOLE_SHARE = 0.99;

static bool is_wholly_traced(const jsi_rank_coverage *rank) {
    return rank->all_ns && (double)rank->all_ns >= WHOLE_SHARE * (double)rank->wall_ns;
}

/* Gloo's calls and the waits for a device are logged without their messages, so they cannot be matched. */
static bool knows_all_messages(jsi_stream *stream) {
    for (uint32_t id = 0; id < jsi_stream_names(stream)->sites.count; id++)
        if (jsi_stream_site(stream, id).flags & JSI_SITE_UNSIZED) return false;
    return true;
}

static void measure_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_rank_coverage row = {.key = stream->rank->rank, .unbroken = true};
    jsi_totals totals = {0};
    uint64_t traced_until_ns = stream->rank->start_ns;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_window_record *window = &record->window;
        if (record->type == JSI_RECORD_EPOCH) {
            jsi_totals_add(&totals, &record->epoch);
            continue;
        }
        row.has_calls |= window->events_end_ns > window->begin_ns;
        row.unbroken &= window->begin_ns == traced_until_ns && !window->lost_events;
        if (window->reason == JSI_WINDOW_PARTNER || window->lost_events) continue;
        row.all_ns += window->events_end_ns - window->begin_ns;
        traced_until_ns = window->events_end_ns;
    }
    if (row.all_ns && !knows_all_messages(stream)) row.all_ns = 0;
    jsi_narrow_to_region(stream, &totals);
    row.wall_ns = totals.rank.wall_ns;
    row.useful_ns = jsi_total_compute_ns(&totals.rank);
    jsi_settle_parts(&totals.rank.parts, totals.rank.observed, 0, 0, NAN);
    row.waiting_for_cpu_ns = totals.rank.parts.waiting_for_cpu_ns;
    jsi_table_add(out, &row, 1);
    free(totals.sites.items);
}

static jsi_shared_pass coverage_pass(const jsi_job *job) {
    uint32_t epochs = job->scope->region ? JSI_WANT(EPOCH) : JSI_WANT_METRICS;
    return (jsi_shared_pass){{"Reading summaries", epochs | JSI_WANT(WINDOW), .map = measure_rank},
                             {JSI_KEYED(jsi_rank_coverage, jsi_keep_first)}};
}

void jsi_request_coverage(const jsi_job *job) {
    jsi_shared_pass shared = coverage_pass(job);
    jsi_request_pass(job, &shared);
}

/* Where ranks are out of scope there are two: one of the ranks in it, and one of all. */
const jsi_coverage *jsi_coverage_of(const jsi_job *job, bool all_ranks) {
    bool goes_beyond = all_ranks && job->scope->ranks.count;
    jsi_coverage *coverage;
    if (!JSI_IS_NEW_RESULT(job, coverage, (uintptr_t)jsi_coverage_of + goes_beyond)) return coverage;
    jsi_shared_pass shared = coverage_pass(job);
    jsi_span span = jsi_scope_span(job);
    coverage->ranks = shared.results[0];
    if (goes_beyond)
        jsi_run_pass(job,
                     &(jsi_pass){shared.pass.title, shared.pass.wanted, measure_rank, .whole_run = true, .span = &span},
                     &coverage->ranks, 1);
    else
        jsi_finish_pass(job, &shared, &coverage->ranks);
    jsi_keep_table(job, &coverage->ranks);
    coverage->whole = coverage->unbroken = coverage->every_rank = coverage->ranks.count == job->rank_count;
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks) {
        coverage->whole &= is_wholly_traced(rank);
        coverage->unbroken &= is_wholly_traced(rank) && rank->unbroken;
        coverage->every_rank &= rank->all_ns > 0;
    }
    return coverage;
}
