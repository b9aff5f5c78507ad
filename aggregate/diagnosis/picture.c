#include "aggregate/diagnosis/picture.h"

#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

enum { COLUMNS = JSI_PICTURE_COLUMNS, MAX_ROWS = 12, MAX_CULPRITS = 8, MAX_OF_ONE_FINDING = 3 };
/* The worst finding takes at least this many columns, so a short fault in a long run is shown close up. */
enum { MIN_COLUMNS = 3 };

typedef struct {
    const jsi_peers *peers;
    const jsi_findings *findings;
    jsi_rank_set ranks;
    double begin_ns, end_ns;
} pass_context;

static bool takes(const jsi_rank *rank, const void *context) {
    return jsi_rank_set_has(&((const pass_context *)context)->ranks, rank->rank);
}

/* What the rank's own past cannot show: a persistent fault, and one of a thread. */
static void add_findings(const jsi_findings *findings, uint32_t rank, double begin_ns, double end_ns, double *slower,
                         double *waiting) {
    JSI_EACH (finding, *findings) {
        const jsi_episode *lead = &finding->lead;
        double share = jsi_overlap(lead->begin_ns, lead->end_ns, begin_ns, end_ns) / (end_ns - begin_ns);
        double rate = share * (finding->cause == JSI_CAUSE_HANG ? 1 : jsi_episode_rate(lead));
        if (finding->cause != JSI_CAUSE_HANG && !jsi_shows(lead, JSI_PERSISTENT) && lead->thread == JSI_WHOLE_RANK)
            continue;
        if (jsi_rank_set_has(&finding->ranks, rank)) *slower = fmax(*slower, rate), *waiting = 0;
        if (jsi_rank_set_has(&finding->delayed, rank)) *waiting = fmax(*waiting, rate);
    }
}

static jsi_pace_level cell_of(const pass_context *context, const jsi_attributed *rank, double begin_ns, double end_ns) {
    double seen_ns = 0, slower = 0, waiting = 0;
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_interval *interval = &rank->history.intervals.items[i];
        double shared_ns = jsi_overlap(interval->begin_ns, interval->end_ns, begin_ns, end_ns);
        if (shared_ns == 0) continue;
        double part = shared_ns / jsi_interval_ns(interval) / (end_ns - begin_ns);
        seen_ns += shared_ns;
        waiting += part * rank->excess.items[i].extra_call_ns;
        for (jsi_symptom symptom = 0; symptom < JSI_SYMPTOM_TRANSFER; symptom++)
            slower += part * jsi_symptom_ns(rank, i, symptom);
    }
    if (seen_ns == 0) return JSI_PACE_UNSEEN;
    add_findings(context->findings, rank->history.rank, begin_ns, end_ns, &slower, &waiting);
    if (waiting > JSI_MAX(slower, 2 * JSI_NOISE_SHARE)) return JSI_PACE_WAITING;
    return slower > JSI_CLEAR_SHARE       ? JSI_PACE_MUCH_SLOWER
           : slower > 2 * JSI_NOISE_SHARE ? JSI_PACE_SLOWER
                                          : JSI_PACE_NORMAL;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_attributed *rank = jsi_read_and_attribute(stream, JSI_WHOLE_RANK, context->peers);
    jsi_picture_row *row = jsi_table_append(out);
    double step_ns = (context->end_ns - context->begin_ns) / COLUMNS;
    row->rank = stream->rank->rank;
    for (unsigned i = 0; i < COLUMNS; i++)
        row->cells[i] =
            (uint8_t)cell_of(context, rank, context->begin_ns + i * step_ns, context->begin_ns + (i + 1) * step_ns);
}

static void add_rank(jsi_rank_set *ranks, uint32_t rank, size_t most) {
    if (jsi_rank_set_size(ranks) < most) jsi_add_rank(ranks, rank);
}

static void choose_ranks(const jsi_job *job, pass_context *context) {
    JSI_EACH (finding, *context->findings) add_rank(&context->ranks, finding->lead.rank, MAX_CULPRITS);
    JSI_EACH (finding, *context->findings) {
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
    if (!context->findings->count) return;
    const jsi_episode *worst = &context->findings->items[0].lead;
    double width_ns = JSI_MAX(jsi_episode_ns(worst) * COLUMNS / MIN_COLUMNS, COLUMNS * JSI_EPOCH_NS);
    if (2 * width_ns > context->end_ns - context->begin_ns) return;
    context->begin_ns =
        jsi_clamp((worst->begin_ns + worst->end_ns - width_ns) / 2, context->begin_ns, context->end_ns - width_ns);
    context->end_ns = context->begin_ns + width_ns;
}

jsi_picture jsi_draw_picture(const jsi_job *job, const jsi_peers *peers, const jsi_findings *findings) {
    pass_context context = {.peers = peers, .findings = findings};
    choose_ranks(job, &context);
    choose_span(job, &context);
    jsi_table table = JSI_LIST(jsi_picture_row);
    jsi_run_pass(job, &(jsi_pass){"Drawing", 0, map_rank, &context, .takes = takes}, &table, 1);
    jsi_table_sort(&table, jsi_by_rank);
    jsi_picture picture = {context.begin_ns, .end_ns = context.end_ns};
    JSI_TAKE_ROWS(job, picture.rows, table);
    jsi_rank_set_free(&context.ranks);
    return picture;
}
