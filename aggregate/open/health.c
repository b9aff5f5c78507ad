#include "aggregate/open/health.h"

#include "aggregate/run/engine.h"
#include "aggregate/symbols/symbols.h"
#include "base/text.h"
#include "settings/settings.h"

static void read_through(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)out;
    (void)context;
    while (jsi_stream_next(stream)) {
    }
}

static void read_summaries(const jsi_job *job, uint32_t wanted) {
    if (job->work->summaries_read) return;
    jsi_run_pass(job, &(jsi_pass){.title = "Checking", .wanted = wanted, .map = read_through}, NULL, 0);
    job->work->summaries_read = true;
}

void jsi_read_only_notes(const jsi_job *job) { read_summaries(job, JSI_WANT(NOTE)); }

static bool has_gaps(const jsi_rank *rank) { return rank->index.lost_chunks > 0; }
static bool was_aborted(const jsi_rank *rank) { return rank->ending == JSI_ENDED_ABORTED; }
static bool was_signalled(const jsi_rank *rank) { return rank->ending == JSI_ENDED_SIGNALLED; }
static bool exited_badly(const jsi_rank *rank) { return rank->ending == JSI_ENDED_EXITED && rank->ending_code; }
static bool has_no_ending(const jsi_rank *rank) { return rank->ending == JSI_ENDED_UNKNOWN; }
static bool lacks_last_chunk(const jsi_rank *rank) { return jsi_is_orderly(rank->ending) && !rank->index.closed; }

static const struct {
    bool (*applies)(const jsi_rank *rank);
    jsi_warning_kind kind;
    bool leaves_data_whole;
} flaws[] = {{has_gaps, JSI_WARN_LOST_CHUNKS, false},    {was_aborted, JSI_WARN_ABORTED, false},
             {was_signalled, JSI_WARN_SIGNALLED, false}, {exited_badly, JSI_WARN_EXIT_STATUS, true},
             {has_no_ending, JSI_WARN_NO_ENDING, false}, {lacks_last_chunk, JSI_WARN_NO_LAST_CHUNK, false}};

bool jsi_job_is_complete(const jsi_job *job) {
    read_summaries(job, JSI_WANT(EPOCH));
    bool complete = !job->damaged && job->ranks.count == job->rank_count;
    JSI_EACH (rank, job->ranks)
        for (size_t i = 0; i < JSI_COUNT(flaws); i++) complete &= flaws[i].leaves_data_whole || !flaws[i].applies(rank);
    JSI_EACH_ROW (jsi_remark, remark, job->work->remarks) complete &= !remark->data_lost;
    return complete;
}

static void warn_of_absent_ranks(const jsi_job *job) {
    jsi_rank_set ranks = jsi_missing_ranks(job);
    jsi_warn_of_ranks(job, JSI_WARN_MISSING_RANKS, &ranks);
    JSI_EACH (range, job->scope->ranks)
        if (range->last >= job->rank_count)
            jsi_need(jsi_rank_set_add(&ranks, JSI_MAX(range->first, job->rank_count), range->last));
    jsi_warn_of_ranks(job, JSI_WARN_RANKS_NOT_IN_JOB, &ranks);
}

static void warn_of_flaws(const jsi_job *job) {
    for (size_t i = 0; i < JSI_COUNT(flaws); i++) {
        jsi_rank_set ranks = {0};
        JSI_EACH (rank, job->ranks)
            if (flaws[i].applies(rank)) jsi_add_rank(&ranks, rank->rank);
        jsi_warn_of_ranks(job, flaws[i].kind, &ranks);
    }
}

static int by_loss_text_and_rank(const void *left, const void *right) {
    const jsi_remark *a = left, *b = right;
    if (a->data_lost != b->data_lost) return JSI_ORDER(b->data_lost, a->data_lost);
    if (a->kind != b->kind) return JSI_ORDER(a->kind, b->kind);
    return a->text != b->text ? JSI_ORDER(a->text, b->text) : JSI_ORDER(a->rank, b->rank);
}

/* Thinning is how the defaults keep to their budget. It is news only to those who asked for something else. */
static bool is_expected(const jsi_job *job, jsi_warning_kind kind) {
    static const jsi_option_id options[] = {JSI_OPTION_WINDOW, JSI_OPTION_BUDGET, JSI_OPTION_BACKTRACE,
                                            JSI_OPTION_MAX_SIZE, JSI_OPTION_PERIOD};
    bool expected = kind == JSI_WARN_TIMING_THINNED || kind == JSI_WARN_DETAIL_THINNED;
    for (size_t i = 0; expected && i < JSI_COUNT(options); i++) {
        const char *text = jsi_job_attribute(job, jsi_options[options[i]].flag);
        expected = text && jsi_is_word(text, jsi_options[options[i]].fallback);
    }
    return expected;
}

static void warn_of_remarks(const jsi_job *job) {
    jsi_table *remarks = &job->work->remarks;
    jsi_table_sort(remarks, by_loss_text_and_rank);
    jsi_rank_set ranks = {0};
    JSI_EACH_ROW (jsi_remark, remark, *remarks) {
        if (is_expected(job, remark->kind)) continue;
        jsi_add_rank(&ranks, remark->rank);
        bool is_last = remark == jsi_table_at(remarks, remarks->count - 1);
        if (!is_last && remark[1].kind == remark->kind && remark[1].text == remark->text) continue;
        jsi_warn(job,
                 (jsi_warning){remark->kind, remark->text ? jsi_job_text(job, remark->text) : NULL, .ranks = ranks});
        ranks.count = 0;
    }
    jsi_rank_set_free(&ranks);
}

const jsi_warnings *jsi_job_warnings(const jsi_job *job) {
    read_summaries(job, JSI_WANT(EPOCH));
    warn_of_absent_ranks(job);
    warn_of_flaws(job);
    warn_of_remarks(job);
    jsi_warn_of_symbols(job);
    return &job->work->warnings;
}
