#include "aggregate/trace/coverage.h"

#include "aggregate/account/regions.h"

/* Tracing stops a little before the last summary is closed. */
static const double WHOLE_SHARE = 0.99;

static bool is_wholly_traced(const jsi_rank_coverage *rank) {
    return rank->all_ns && (double)rank->all_ns >= WHOLE_SHARE * (double)rank->wall_ns;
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
    jsi_narrow_to_region(stream, &totals);
    row.wall_ns = totals.rank.wall_ns;
    row.useful_ns = jsi_total_compute_ns(&totals.rank);
    jsi_settle_parts(&totals.rank.parts, totals.rank.observed, 0, 0, NAN);
    row.waiting_for_cpu_ns = totals.rank.parts.waiting_for_cpu_ns;
    jsi_table_add(out, &row, 1);
    free(totals.sites.items);
}

jsi_coverage jsi_find_coverage(const jsi_job *job, bool all_ranks) {
    jsi_span span = jsi_scope_span(job);
    jsi_coverage coverage = {.ranks = JSI_KEYED(jsi_rank_coverage, jsi_keep_first)};
    jsi_pass pass = {"Reading summaries", JSI_WANT(EPOCH) | JSI_WANT(WINDOW), measure_rank, .whole_run = all_ranks,
                     .span = span.from_ns || span.until_ns != UINT64_MAX ? &span : NULL};
    jsi_run_pass(job, &pass, &coverage.ranks, 1);
    coverage.whole = coverage.unbroken = coverage.every_rank = coverage.ranks.count == job->rank_count;
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage.ranks) {
        coverage.whole &= is_wholly_traced(rank);
        coverage.unbroken &= is_wholly_traced(rank) && rank->unbroken;
        coverage.every_rank &= rank->all_ns > 0;
    }
    return coverage;
}
