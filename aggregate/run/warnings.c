#include "aggregate/run/warnings.h"

#include "aggregate/run/engine.h"
#include "aggregate/symbols/symbols.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

/* More than anyone reads. A thousand hosts can each have something of their own to say. */
enum { MAX_WARNINGS = 50 };

void jsi_warn(jsi_job *job, const char *format, ...) {
    if (job->warnings.count > MAX_WARNINGS) return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    jsi_make_printable(text);
    JSI_EACH (known, job->warnings)
        if (strcmp(*known, text) == 0) return;
    char *kept = jsi_copy_text(job->warnings.count < MAX_WARNINGS ? text : "more warnings were left out");
    JSI_PUSH(job->warnings, kept);
}

void jsi_warn_of_ranks(jsi_job *job, const jsi_rank_set *ranks, const char *text) {
    if (ranks->count)
        jsi_warn(job, "rank%s %s: %s", jsi_rank_set_size(ranks) > 1 ? "s" : "", jsi_rank_set_label(ranks).text, text);
}

static void read_through(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)out;
    (void)context;
    while (jsi_stream_next(stream)) {
    }
}

static void read_summaries(jsi_job *job, uint32_t wanted) {
    if (job->summaries_read) return;
    jsi_run_pass(job, &(jsi_pass){.title = "Checking", .wanted = wanted, .map = read_through}, NULL, 0);
    job->summaries_read = true;
}

void jsi_read_only_notes(jsi_job *job) { read_summaries(job, JSI_WANT(NOTE)); }

static bool has_gaps(const jsi_rank *rank) { return rank->index.lost_chunks > 0; }
static bool was_aborted(const jsi_rank *rank) { return rank->ending == JSI_ENDED_ABORTED; }
static bool was_signalled(const jsi_rank *rank) { return rank->ending == JSI_ENDED_SIGNALLED; }
static bool has_no_ending(const jsi_rank *rank) { return rank->ending == JSI_ENDED_UNKNOWN; }
static bool lacks_last_chunk(const jsi_rank *rank) { return jsi_is_orderly(rank->ending) && !rank->index.closed; }

static const struct {
    bool (*applies)(const jsi_rank *rank);
    const char *text;
} flaws[] = {
    {has_gaps, "some chunks are lost, so counts and times are too low"},
    {was_aborted, "ended in MPI_Abort or a fatal MPI error"},
    {was_signalled, "ended by a signal"},
    {has_no_ending, "no end was recorded: still running, killed, or the last data are lost"},
    {lacks_last_chunk, "the last chunk is missing"},
};

bool jsi_job_is_complete(jsi_job *job) {
    read_summaries(job, JSI_WANT(EPOCH));
    bool complete = !job->damaged && job->ranks.count == job->rank_count;
    JSI_EACH (rank, job->ranks)
        for (size_t i = 0; i < JSI_COUNT(flaws); i++) complete &= !flaws[i].applies(rank);
    JSI_EACH_ROW (jsi_remark, remark, job->remarks) complete &= !remark->data_lost;
    return complete;
}

static void warn_of_absent_ranks(jsi_job *job) {
    jsi_rank_set ranks = jsi_missing_ranks(job);
    jsi_warn_of_ranks(job, &ranks, "no data: a host's files are missing, or these did not run under jsirun");
    ranks.count = 0;
    JSI_EACH (range, job->scope->ranks)
        if (range->last >= job->rank_count)
            jsi_need(jsi_rank_set_add(&ranks, JSI_MAX(range->first, job->rank_count), range->last));
    jsi_warn_of_ranks(job, &ranks, "named in --ranks, but not in the job");
    jsi_rank_set_free(&ranks);
}

static void warn_of_flaws(jsi_job *job) {
    for (size_t i = 0; i < JSI_COUNT(flaws); i++) {
        jsi_rank_set ranks = {0};
        JSI_EACH (rank, job->ranks)
            if (flaws[i].applies(rank)) jsi_need(jsi_rank_set_add(&ranks, rank->rank, rank->rank));
        jsi_warn_of_ranks(job, &ranks, flaws[i].text);
        jsi_rank_set_free(&ranks);
    }
}

static int by_loss_text_and_rank(const void *left, const void *right) {
    const jsi_remark *a = left, *b = right;
    if (a->data_lost != b->data_lost) return JSI_ORDER(b->data_lost, a->data_lost);
    return a->text != b->text ? JSI_ORDER(a->text, b->text) : JSI_ORDER(a->rank, b->rank);
}

static void warn_of_remarks(jsi_job *job) {
    jsi_table_sort(&job->remarks, by_loss_text_and_rank);
    jsi_rank_set ranks = {0};
    JSI_EACH_ROW (jsi_remark, remark, job->remarks) {
        jsi_need(jsi_rank_set_add(&ranks, remark->rank, remark->rank));
        if (remark != jsi_table_at(&job->remarks, job->remarks.count - 1) && remark[1].text == remark->text) continue;
        jsi_warn_of_ranks(job, &ranks, jsi_job_text(job, remark->text));
        ranks.count = 0;
    }
    jsi_rank_set_free(&ranks);
}

json_t *jsi_job_warnings(jsi_job *job) {
    read_summaries(job, JSI_WANT(EPOCH));
    warn_of_absent_ranks(job);
    warn_of_flaws(job);
    warn_of_remarks(job);
    jsi_warn_of_symbols(job);
    json_t *warnings = json_array();
    JSI_EACH (text, job->warnings) json_array_append_new(warnings, json_string(*text));
    return warnings;
}
