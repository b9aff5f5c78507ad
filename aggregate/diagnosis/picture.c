#include "aggregate/diagnosis/picture.h"

enum { COLUMNS = 60, MAX_ROWS = 12, MAX_CULPRITS = 8, MAX_OF_ONE_FINDING = 3 };
/* Shares of a cell's time. */
static const double MUCH_SLOWER = 0.25, NOTICEABLE = 0.06;
/* The worst finding takes at least this share of the width, so a short fault in a long run is shown close up. */
static const double MIN_WIDTH = 0.05;

typedef struct {
    uint32_t rank;
    char cells[COLUMNS + 1];
} picture_row;

typedef struct {
    const jsi_peers *peers;
    jsi_examined *work;
    const jsi_findings *findings;
    jsi_rank_set ranks;
    double begin_ns, end_ns;
} pass_context;

static bool takes(const jsi_rank *rank, const void *context) {
    return jsi_rank_set_has(&((const pass_context *)context)->ranks, rank->rank);
}

/* Adds what the rank's own past cannot show. */
static void add_standing(const jsi_findings *findings, uint32_t rank, double *slower, double *waiting) {
    JSI_EACH (finding, findings->faults) {
        if (!finding->lead.standing) continue;
        if (jsi_rank_set_has(&finding->ranks, rank)) *slower += jsi_episode_rate(&finding->lead);
        if (jsi_rank_set_has(&finding->delayed, rank)) *waiting += jsi_episode_rate(&finding->lead);
    }
}

static char cell_of(const pass_context *context, const jsi_examined *rank, double begin_ns, double end_ns) {
    double seen_ns = 0, slower = 0, waiting = 0;
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_stretch *stretch = &rank->history.stretches.items[i];
        const jsi_excess *excess = &rank->excess.items[i];
        double shared_ns = jsi_overlap(stretch->begin_ns, stretch->end_ns, begin_ns, end_ns);
        if (shared_ns == 0) continue;
        double part = shared_ns / jsi_stretch_ns(stretch) / (end_ns - begin_ns);
        seen_ns += shared_ns;
        waiting += part * excess->extra_call_ns;
        for (jsi_sign sign = 0; sign < JSI_SIGNS; sign++)
            if (sign != JSI_SIGN_TRANSFER) slower += part * jsi_sign_ns(rank, i, sign);
    }
    if (seen_ns == 0) return ' ';
    const jsi_finding *worst = context->findings->faults.items;
    if (context->findings->faults.count && worst->cause == JSI_CAUSE_HANG && begin_ns >= worst->lead.begin_ns)
        return jsi_rank_set_has(&worst->ranks, rank->history.rank) ? '#' : '~';
    JSI_EACH (finding, context->findings->faults)
        if (finding->lead.omp_view && !finding->lead.standing && jsi_rank_set_has(&finding->ranks, rank->history.rank))
            slower = JSI_MAX(slower, jsi_episode_rate(&finding->lead) *
                                         jsi_overlap(finding->lead.begin_ns, finding->lead.end_ns, begin_ns, end_ns) /
                                         (end_ns - begin_ns));
    add_standing(context->findings, rank->history.rank, &slower, &waiting);
    if (waiting > JSI_MAX(slower, NOTICEABLE)) return '~';
    if (slower > MUCH_SLOWER) return '#';
    return slower > NOTICEABLE ? '+' : '.';
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_examined *rank = &context->work[stream->thread];
    jsi_examine(rank, stream, context->peers);
    picture_row *row = jsi_table_append(out);
    double step_ns = (context->end_ns - context->begin_ns) / COLUMNS;
    row->rank = stream->rank->rank;
    for (unsigned i = 0; i < COLUMNS; i++)
        row->cells[i] = cell_of(context, rank, context->begin_ns + i * step_ns, context->begin_ns + (i + 1) * step_ns);
}

static void add_rank(jsi_rank_set *ranks, uint32_t rank, size_t most) {
    if (jsi_rank_set_size(ranks) < most) jsi_need(jsi_rank_set_add(ranks, rank, rank));
}

static void choose_ranks(const jsi_job *job, pass_context *context) {
    JSI_EACH (finding, context->findings->faults) add_rank(&context->ranks, finding->lead.rank, MAX_CULPRITS);
    JSI_EACH (finding, context->findings->faults) {
        const jsi_rank_range *first = finding->ranks.items;
        for (uint32_t i = 0; first && i + 1 < MAX_OF_ONE_FINDING && first->first + i <= first->last; i++)
            add_rank(&context->ranks, first->first + i, MAX_CULPRITS);
    }
    JSI_ARRAY(uint32_t) others = {0};
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope && !jsi_rank_set_has(&context->ranks, rank->rank)) JSI_PUSH(others, rank->rank);
    size_t room = JSI_MIN(MAX_ROWS - jsi_rank_set_size(&context->ranks), others.count);
    for (size_t i = 0; i < room; i++) add_rank(&context->ranks, others.items[i * others.count / room], MAX_ROWS);
    free(others.items);
}

static void choose_span(const jsi_job *job, pass_context *context) {
    context->begin_ns = (double)job->from_ns;
    context->end_ns = (double)JSI_MAX(job->until_ns, job->from_ns + 1);
    if (!context->findings->faults.count) return;
    const jsi_episode *worst = &context->findings->faults.items[0].lead;
    double width_ns = JSI_MAX(jsi_episode_ns(worst) / MIN_WIDTH, COLUMNS * JSI_EPOCH_NS);
    if (2 * width_ns > context->end_ns - context->begin_ns) return;
    context->begin_ns =
        jsi_clamp((worst->begin_ns + worst->end_ns - width_ns) / 2, context->begin_ns, context->end_ns - width_ns);
    context->end_ns = context->begin_ns + width_ns;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const picture_row *)a)->rank, ((const picture_row *)b)->rank);
}

json_t *jsi_picture(jsi_job *job, const jsi_peers *peers, jsi_examined *work, const jsi_findings *findings) {
    pass_context context = {.peers = peers, .work = work, .findings = findings};
    choose_ranks(job, &context);
    choose_span(job, &context);
    jsi_table table = JSI_LIST(picture_row);
    jsi_run_pass(job, &(jsi_pass){"Drawing", JSI_HISTORY_RECORDS, map_rank, &context, .takes = takes}, &table, 1);
    jsi_table_sort(&table, by_rank);
    json_t *rows = json_array();
    JSI_EACH_ROW (picture_row, row, table)
        jsi_append(rows,
                   json_pack("{s:o, s:o, s:s}", "rank", jsi_json_count(row->rank), "host",
                             jsi_json_text(jsi_host_name(job, jsi_job_rank(job, row->rank))), "cells", row->cells));
    jsi_table_free(&table);
    jsi_rank_set_free(&context.ranks);
    return json_pack("{s:o, s:o, s:o}", "start_s", jsi_json_seconds(context.begin_ns), "end_s",
                     jsi_json_seconds(context.end_ns), "rows", rows);
}
