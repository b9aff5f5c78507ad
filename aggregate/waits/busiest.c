#include "aggregate/waits/busiest.h"

#include "aggregate/waits/traced.h"

#include <math.h>

/* Epochs are alike while their computing per call is within this factor. */
static const double PACE_SPREAD = 1.2;
/* A promoted window stands for at most this many times its length, as much as a planned one does by default. */
static const double MAX_EXTRAPOLATION = 10;

/* Epochs in a row that are alike. A rank is promoted for being unusual, so those samples say nothing of other
 * intervals.
 */
typedef struct {
    uint64_t end_ns;
    double useful_ns, calls;
    double path_ns;                 /* the part of the useful time that is on the path */
    double promoted_ns, planned_ns; /* the weights of the samples on the path */
} interval;

typedef JSI_ARRAY(interval) intervals;

/* The samples with one path in one interval. */
typedef struct {
    uint64_t key, path, interval;
    double promoted_ns, planned_ns;
} code_row;

typedef struct {
    const jsi_comparison *ranks;
    const jsi_table *path;
} following;

static bool is_busiest(const jsi_comparison *ranks, size_t step, const jsi_stream *stream) {
    return jsi_busiest(ranks, step)->rank == stream->rank->rank;
}

static interval interval_of(const jsi_comparison *ranks, const jsi_stream *stream, const jsi_epoch *epoch) {
    interval own = {epoch->end_ns, .useful_ns = (double)jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns,
                                                                          epoch->metrics[JSI_MPI_NS])};
    JSI_EACH (edge, epoch->edges) own.calls += edge->flags & JSI_EDGE_AFTER_FAILED_POLL ? 0 : (double)edge->count;
    const jsi_steps *steps = &ranks->steps;
    for (size_t step = jsi_step_at(steps, epoch->begin_ns); step <= jsi_step_at(steps, epoch->end_ns); step++)
        if (is_busiest(ranks, step, stream)) own.path_ns += own.useful_ns * jsi_share_in_step(steps, step, epoch);
    return own;
}

static bool are_alike(const interval *a, const interval *b) {
    double pace_a = a->useful_ns * b->calls, pace_b = b->useful_ns * a->calls;
    return pace_a <= PACE_SPREAD * pace_b && pace_b <= PACE_SPREAD * pace_a && (a->useful_ns > 0) == (b->useful_ns > 0);
}

static void add_epoch(intervals *all, interval epoch) {
    interval *last = all->count ? &all->items[all->count - 1] : NULL;
    if (!last || !are_alike(last, &epoch)) {
        JSI_PUSH(*all, epoch);
        return;
    }
    last->end_ns = epoch.end_ns;
    last->useful_ns += epoch.useful_ns;
    last->calls += epoch.calls;
    last->path_ns += epoch.path_ns;
}

/* There is at least one. */
static size_t interval_at(const intervals *all, uint64_t time_ns) {
    size_t low = 0, high = all->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->items[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_sample(jsi_stream *stream, const jsi_record *record, intervals *all, jsi_table *code) {
    uint64_t path = jsi_code_of_sample(stream, &record->sample);
    if (path == JSI_PATH_WHOLE) return;
    size_t number = interval_at(all, record->sample.time_ns);
    code_row *row = jsi_table_row(code, jsi_hash_pair(number, path));
    row->path = path;
    row->interval = number;
    double weight_ns = (double)record->sample.weight_ns;
    if (record->window.reason == JSI_WINDOW_PROMOTED) {
        row->promoted_ns += weight_ns;
        all->items[number].promoted_ns += weight_ns;
    } else {
        row->planned_ns += weight_ns / record->window.chance;
        all->items[number].planned_ns += weight_ns / record->window.chance;
    }
}

/* The time that an interval's promoted samples stand for. */
static double promoted_time_ns(const interval *each) {
    return fmin(each->path_ns, MAX_EXTRAPOLATION * each->promoted_ns);
}

/* The part of an interval that is left to the planned samples. */
static double share_left(const interval *each) {
    return each->path_ns > 0 ? 1 - promoted_time_ns(each) / each->path_ns : 0;
}

/* The planned samples share out what the promoted ones leave. Without any, that time has no function. */
static void share_out(const intervals *all, const jsi_table *code, uint32_t rank, jsi_table *out) {
    double left_ns = 0, planned_ns = 0;
    JSI_EACH (each, *all) {
        left_ns += share_left(each) * each->path_ns;
        planned_ns += share_left(each) * each->planned_ns;
    }
    JSI_EACH_ROW (code_row, row, *code) {
        const interval *own = &all->items[row->interval];
        if (row->promoted_ns > 0)
            jsi_add_code(out, rank, row->path, promoted_time_ns(own) * row->promoted_ns / own->promoted_ns);
        if (planned_ns > 0)
            jsi_add_code(out, rank, row->path, left_ns * share_left(own) * row->planned_ns / planned_ns);
    }
    if (planned_ns == 0) jsi_add_code(out, rank, JSI_PATH_PARTIAL, left_ns);
}

static void read_code(jsi_stream *stream, jsi_table *out, const void *context) {
    const jsi_comparison *ranks = ((const following *)context)->ranks;
    intervals all = {0};
    jsi_table code = JSI_KEYED(code_row, jsi_keep_first);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        if (record->type == JSI_RECORD_EPOCH)
            add_epoch(&all, interval_of(ranks, stream, &record->epoch));
        else if (all.count && record->sample.flags & JSI_SAMPLE_MAIN &&
                 is_busiest(ranks, jsi_step_at(&ranks->steps, record->sample.time_ns), stream))
            add_sample(stream, record, &all, &code);
    }
    share_out(&all, &code, stream->rank->rank, out);
    jsi_table_free(&code);
    free(all.items);
}

static bool is_on_path(const jsi_rank *rank, const void *context) {
    return rank->index.has_detail && jsi_table_find(((const following *)context)->path, rank->rank);
}

void jsi_estimate_path(const jsi_job *job, const jsi_comparison *ranks, jsi_wait_tables *found) {
    for (size_t step = 0; step < ranks->steps.count; step++) {
        const jsi_extreme *busiest = jsi_busiest(ranks, step);
        if (busiest->least == 0) continue;
        jsi_path_part *part = jsi_table_row(&found->path, busiest->rank);
        part->time_ns += -busiest->least;
        part->useful_ns += -busiest->least;
    }
    following work = {ranks, &found->path};
    jsi_span span = jsi_scope_span(job);
    jsi_pass pass = {"Reading samples", JSI_WANT(EPOCH) | JSI_WANT(SAMPLE), read_code, &work, is_on_path, true,
                     .span = &span};
    jsi_run_pass(job, &pass, &found->path_code, 1);
}
