#include "aggregate/devices/launches.h"

#include "aggregate/math/statistics.h"
#include "aggregate/run/engine.h"

#include <math.h>

enum { MIN_INTERVALS = 4, MIN_WINDOWS = 10 };
/* Healthy devices differ by less than this share, from each other and from one moment to the next. */
static const double MIN_BAR = 0.25;
/* A kernel whose time varies by itself must be slower by this many times its usual change between intervals. */
static const double NOISE_FACTOR = 3;
/* The intervals of a pause repeat the window before it but for rounding, and show nothing of that noise. */
static const double COPIED_CHANGE = 1e-4;

/* The key 0 is for the share of waiting. */
typedef struct {
    uint64_t key;
    double value;
} baseline_row;

static uint64_t series_key(const jsi_known_operation *kernel) {
    return jsi_hash_pair(jsi_launch_key(kernel), kernel->device);
}

typedef struct {
    uint64_t key;
    jsi_known_operation kernel;
} series_row;

static void add_interval(jsi_stream *stream, const jsi_table *operations, const jsi_device_sums *interval,
                         jsi_table *kernels, jsi_launch_history *history) {
    jsi_timed_amount waiting = {(double)interval->begin_ns, (double)interval->end_ns, 0};
    JSI_EACH (sum, interval->sums) {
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

static void find_baseline(jsi_launch_series *series, const jsi_device_baselines *baselines, bool estimated) {
    size_t count = (size_t)(series->end - series->first);
    double *means = JSI_NEW(double, 2 * count), *changes = means + count;
    for (size_t i = 0; i < count; i++) means[i] = series->first[i].time_ns / series->first[i].count;
    size_t change_count = 0;
    for (size_t i = 1; i < count; i++) {
        double change = fabs(log(means[i] / means[i - 1]));
        if (!estimated || change > COPIED_CHANGE) changes[change_count++] = change;
    }
    if (estimated && change_count < MIN_WINDOWS) change_count = 0;
    series->bar = fmax(MIN_BAR, expm1(NOISE_FACTOR * jsi_median(changes, change_count)));
    series->baseline_ns = series->own_ns = jsi_quantile(means, count, JSI_BASELINE_QUANTILE);
    const baseline_row *others =
        baselines ? jsi_table_find(&baselines->kernels, jsi_launch_key(&series->kernel)) : NULL;
    if (others && series->own_ns > (1 + MIN_BAR) * others->value) series->baseline_ns = others->value;
    free(means);
}

static void find_series(jsi_launch_history *history, const jsi_table *kernels, const jsi_device_baselines *baselines) {
    for (size_t first = 0, end = 0; first < history->launches.count; first = end) {
        const jsi_launches *all = history->launches.items;
        while (end < history->launches.count && all[end].series == all[first].series) end++;
        const series_row *row = jsi_table_find(kernels, all[first].series);
        if (!row || end - first <= MIN_INTERVALS) continue;
        jsi_launch_series series = {row->kernel, all + first + 1, .end = all + end};
        find_baseline(&series, baselines, history->estimated);
        JSI_PUSH(history->series, series);
    }
}

jsi_launch_history jsi_launch_history_read(jsi_stream *stream, const jsi_device_baselines *baselines) {
    jsi_launch_history history = {0};
    jsi_table operations = jsi_read_operations(stream), kernels = JSI_KEYED(series_row, jsi_keep_first);
    for (const jsi_record *record; operations.count && (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        if (record->type == JSI_RECORD_DEVICE_SUMS) {
            add_interval(stream, &operations, &record->device_sums, &kernels, &history);
            continue;
        }
        history.estimated |= epoch->flags & JSI_EPOCH_DEVICES_ESTIMATED;
        uint64_t outside_ns = jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns, epoch->metrics[JSI_MPI_NS]);
        JSI_PUSH(history.outside,
                 (jsi_timed_amount){(double)epoch->begin_ns, (double)epoch->end_ns, (double)outside_ns});
    }
    join_places(&history);
    find_series(&history, &kernels, baselines);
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

static void map_baselines(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_launch_history history = jsi_launch_history_read(stream, NULL);
    double outside_ns = jsi_amount_between(&history.outside, 0, INFINITY);
    (void)context;
    JSI_EACH (series, history.series)
        jsi_table_add(out, &(baseline_row){jsi_launch_key(&series->kernel), series->own_ns}, 1);
    if (outside_ns > 0)
        jsi_table_add(out, &(baseline_row){0, jsi_amount_between(&history.waiting, 0, INFINITY) / outside_ns}, 1);
    jsi_launch_history_free(&history);
}

static int by_key_and_value(const void *left, const void *right) {
    const baseline_row *a = left, *b = right;
    return a->key != b->key ? JSI_ORDER(a->key, b->key) : JSI_ORDER(a->value, b->value);
}

jsi_device_baselines jsi_device_baselines_find(const jsi_job *job) {
    jsi_device_baselines baselines = {JSI_KEYED(baseline_row, jsi_keep_first), 0};
    jsi_table all = JSI_LIST(baseline_row);
    jsi_run_pass(job, &(jsi_pass){"Comparing devices", JSI_LAUNCH_RECORDS, .map = map_baselines}, &all, 1);
    jsi_table_sort(&all, by_key_and_value);
    const baseline_row *rows = all.items;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && rows[end].key == rows[first].key) end++;
        const baseline_row *middle = &rows[(first + end - 1) / 2];
        if (middle->key)
            jsi_table_add(&baselines.kernels, middle, 1);
        else
            baselines.waiting_share = middle->value;
    }
    jsi_table_free(&all);
    return baselines;
}
