#include "aggregate/devices/launches.h"

#include "aggregate/diagnosis/usual.h"
#include "aggregate/math/statistics.h"
#include "aggregate/run/engine.h"

#include <math.h>

enum { MIN_STRETCHES = 4 };
/* Healthy devices differ by less than this share, from each other and from one moment to the next. */
static const double MIN_BAR = 0.25;
/* A kernel whose time varies by itself must be slower by this many times its usual change between stretches. */
static const double NOISE_FACTOR = 3;

/* The key 0 is for the share of waiting. */
typedef struct {
    uint64_t key;
    double value;
} norm_row;

static uint64_t series_key(const jsi_known_operation *kernel) {
    return jsi_hash_pair(jsi_launch_key(kernel), kernel->device);
}

typedef struct {
    uint64_t key;
    jsi_known_operation kernel;
} series_row;

static void add_stretch(jsi_stream *stream, const jsi_table *operations, const jsi_device_sums *stretch,
                        jsi_table *kernels, jsi_launch_history *history) {
    jsi_timed_amount waiting = {(double)stretch->begin_ns, (double)stretch->end_ns, 0};
    JSI_EACH (sum, stretch->sums) {
        const jsi_known_operation *operation = jsi_operation_by_id(stream, operations, sum->operation);
        if (!operation || !sum->timed || !sum->time_ns) continue;
        if (operation->kind == JSI_DEVICE_WAIT) waiting.amount_ns += (double)sum->time_ns;
        if (operation->kind != JSI_KERNEL || !operation->shape.items[0]) continue;
        series_row row = {series_key(operation), *operation};
        jsi_table_add(kernels, &row, 1);
        JSI_PUSH(history->launches,
                 (jsi_launches){row.key, waiting.begin_ns, waiting.end_ns, (double)sum->timed, (double)sum->time_ns});
    }
    JSI_PUSH(history->waiting, waiting);
}

static int by_series(const void *left, const void *right) {
    const jsi_launches *a = left, *b = right;
    return a->series != b->series ? JSI_ORDER(a->series, b->series) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

/* One kernel may be launched from several places. */
static void join_places(jsi_launch_history *history) {
    size_t kept = 0;
    JSI_SORT(history->launches, by_series);
    JSI_EACH (next, history->launches) {
        jsi_launches *last = kept ? &history->launches.items[kept - 1] : NULL;
        if (last && by_series(last, next) == 0) {
            last->count += next->count;
            last->time_ns += next->time_ns;
        } else {
            history->launches.items[kept++] = *next;
        }
    }
    history->launches.count = kept;
}

static void find_usual(jsi_launch_series *series, const jsi_device_norms *norms) {
    size_t count = (size_t)(series->end - series->first);
    double *means = JSI_NEW(double, 2 * count), *changes = means + count;
    for (size_t i = 0; i < count; i++) means[i] = series->first[i].time_ns / series->first[i].count;
    for (size_t i = 1; i < count; i++) changes[i - 1] = fabs(log(means[i] / means[i - 1]));
    series->bar = fmax(MIN_BAR, expm1(NOISE_FACTOR * jsi_median(changes, count - 1)));
    series->usual_ns = series->calm_ns = jsi_quantile(means, count, JSI_CALM_QUANTILE);
    const norm_row *norm = norms ? jsi_table_find(&norms->kernels, jsi_launch_key(&series->kernel)) : NULL;
    if (norm && series->calm_ns > (1 + MIN_BAR) * norm->value) series->usual_ns = norm->value;
    free(means);
}

static void find_series(jsi_launch_history *history, const jsi_table *kernels, const jsi_device_norms *norms) {
    for (size_t first = 0, end = 0; first < history->launches.count; first = end) {
        const jsi_launches *all = history->launches.items;
        while (end < history->launches.count && all[end].series == all[first].series) end++;
        const series_row *row = jsi_table_find(kernels, all[first].series);
        if (!row || end - first <= MIN_STRETCHES) continue;
        jsi_launch_series series = {row->kernel, all + first + 1, .end = all + end};
        find_usual(&series, norms);
        JSI_PUSH(history->series, series);
    }
}

jsi_launch_history jsi_launch_history_read(jsi_stream *stream, const jsi_device_norms *norms) {
    jsi_launch_history history = {0};
    jsi_table operations = jsi_read_operations(stream), kernels = JSI_KEYED(series_row, jsi_keep_first);
    for (const jsi_record *record; operations.count && (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        if (record->type == JSI_RECORD_DEVICE_SUMS) {
            add_stretch(stream, &operations, &record->device_sums, &kernels, &history);
            continue;
        }
        uint64_t outside_ns = jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns, epoch->metrics[JSI_MPI_NS]);
        JSI_PUSH(history.outside,
                 (jsi_timed_amount){(double)epoch->begin_ns, (double)epoch->end_ns, (double)outside_ns});
    }
    join_places(&history);
    find_series(&history, &kernels, norms);
    jsi_table_free(&operations);
    jsi_table_free(&kernels);
    return history;
}

void jsi_launch_history_free(jsi_launch_history *history) {
    free(history->launches.items);
    free(history->series.items);
    free(history->waiting.items);
    free(history->outside.items);
}

double jsi_amount_between(const jsi_timed_amounts *amounts, double begin_ns, double end_ns) {
    double sum_ns = 0;
    JSI_EACH (each, *amounts)
        if (each->end_ns > each->begin_ns)
            sum_ns += each->amount_ns * jsi_overlap(each->begin_ns, each->end_ns, begin_ns, end_ns) /
                      (each->end_ns - each->begin_ns);
    return sum_ns;
}

static void map_norms(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_launch_history history = jsi_launch_history_read(stream, NULL);
    double outside_ns = jsi_amount_between(&history.outside, 0, INFINITY);
    (void)context;
    JSI_EACH (series, history.series)
        jsi_table_add(out, &(norm_row){jsi_launch_key(&series->kernel), series->calm_ns}, 1);
    if (outside_ns > 0)
        jsi_table_add(out, &(norm_row){0, jsi_amount_between(&history.waiting, 0, INFINITY) / outside_ns}, 1);
    jsi_launch_history_free(&history);
}

static int by_key_and_value(const void *left, const void *right) {
    const norm_row *a = left, *b = right;
    return a->key != b->key ? JSI_ORDER(a->key, b->key) : JSI_ORDER(a->value, b->value);
}

jsi_device_norms jsi_device_norms_find(jsi_job *job) {
    jsi_device_norms norms = {JSI_KEYED(norm_row, jsi_keep_first), 0};
    jsi_table all = JSI_LIST(norm_row);
    jsi_run_pass(job, &(jsi_pass){"Comparing devices", JSI_LAUNCH_RECORDS, .map = map_norms}, &all, 1);
    jsi_table_sort(&all, by_key_and_value);
    const norm_row *rows = all.items;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && rows[end].key == rows[first].key) end++;
        const norm_row *middle = &rows[(first + end - 1) / 2];
        if (middle->key)
            jsi_table_add(&norms.kernels, middle, 1);
        else
            norms.waiting_share = middle->value;
    }
    jsi_table_free(&all);
    return norms;
}
