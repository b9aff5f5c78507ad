#include "aggregate/diagnosis/variance.h"

#include "aggregate/devices/speeds.h"
#include "aggregate/diagnosis/standing.h"
#include "aggregate/openmp/records.h"

#include <math.h>

/* Steps are whole epochs. A large job gets fewer of them, which bounds the size of the result. */
enum { MAX_STEPS = 120, MIN_STEPS = 20, MAX_CELLS = 2000000, MAX_BANDS = 24, SLOWEST_RANKS = 10 };
/* A step has a speed when at least this share of its computing has a usual time to compare with. */
static const double MIN_COMPARED_SHARE = 0.25;

typedef struct {
    uint32_t rank;
    float mean;
    uint32_t slowest_thread;
    float thread_mean; /* NAN without OpenMP threads */
    float speed[];     /* NAN where there is nothing to compare */
} speed_row;

typedef struct {
    const jsi_norms *norms;
    jsi_examined *work;
    double begin_ns, step_ns;
    size_t steps;
} pass_context;

typedef struct {
    double usual_ns, observed_ns, novel_ns;
} step_sum;

static float speed_of(const step_sum *sum, double standing_ratio) {
    bool compared = sum->observed_ns > MIN_COMPARED_SHARE * (sum->observed_ns + sum->novel_ns) && sum->observed_ns > 0;
    return compared ? (float)(sum->usual_ns / sum->observed_ns / standing_ratio) : NAN;
}

static void add_part(step_sum *sum, const jsi_excess *excess, double part) {
    sum->usual_ns += part * excess->usual_ns;
    sum->observed_ns += part * (excess->usual_ns + excess->extra_ns);
    sum->novel_ns += part * excess->novel_ns;
}

/* Returns the mean. */
static float measure(jsi_stream *stream, const pass_context *context, double ratio, float *speeds) {
    jsi_examined *rank = &context->work[stream->thread];
    jsi_examine(rank, stream, NULL);
    step_sum sums[MAX_STEPS] = {0}, all = {0};
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_stretch *stretch = &rank->history.stretches.items[i];
        double begin = (stretch->begin_ns - context->begin_ns) / context->step_ns;
        double end = (stretch->end_ns - context->begin_ns) / context->step_ns;
        add_part(&all, &rank->excess.items[i], 1);
        for (size_t step = (size_t)JSI_MAX(begin, 0); (double)step < end && step < context->steps; step++)
            add_part(&sums[step], &rank->excess.items[i],
                     jsi_overlap(begin, end, (double)step, (double)step + 1) / (end - begin));
    }
    for (size_t step = 0; step < context->steps; step++) speeds[step] = speed_of(&sums[step], ratio);
    return speed_of(&all, ratio);
}

/* Where no MPI calls give the rank a speed, it has that of its slowest thread. */
static void add_threads(jsi_stream *stream, const pass_context *context, speed_row *row) {
    float speeds[MAX_STEPS];
    bool by_threads = isnan(row->mean);
    for (uint32_t thread = 0, limit = jsi_omp_thread_limit(stream); thread < limit; thread++) {
        jsi_omp_view(stream, thread + 1, JSI_WANT(EPOCH));
        float mean = measure(stream, context, 1, speeds);
        if (isnan(row->thread_mean) || mean < row->thread_mean) row->slowest_thread = thread, row->thread_mean = mean;
        for (size_t step = 0; by_threads && step < context->steps; step++)
            row->speed[step] = fminf(row->speed[step], speeds[step]);
    }
    jsi_omp_view(stream, 0, 0);
    if (by_threads) row->mean = row->thread_mean;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    speed_row *row = jsi_table_append(out);
    row->rank = stream->rank->rank;
    row->mean = measure(stream, context, jsi_standing_ratio(context->norms, row->rank), row->speed);
    row->thread_mean = NAN;
    if (jsi_has_openmp(stream->job)) add_threads(stream, context, row);
}

static json_t *json_speeds(const float *speeds, size_t steps) {
    json_t *array = json_array();
    for (size_t step = 0; step < steps; step++) jsi_append(array, jsi_json_speed(speeds[step]));
    return array;
}

static json_t *json_host(const jsi_job *job, const speed_row *row) {
    return jsi_json_text(jsi_host_name(job, jsi_job_rank(job, row->rank)));
}

static json_t *json_rank(const jsi_job *job, const speed_row *row) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "rank", jsi_json_count(row->rank), "host", json_host(job, row),
                     "mean_speed", jsi_json_speed(row->mean), "slowest_thread",
                     isnan(row->thread_mean) ? json_null() : jsi_json_count(row->slowest_thread), "thread_speed",
                     jsi_json_speed(row->thread_mean));
}

/* Runs of ranks, each with the speed of its slowest rank in every step. */
static json_t *bands_of(const jsi_job *job, const jsi_table *rows, size_t steps, size_t most_bands) {
    json_t *bands = json_array();
    size_t width = (rows->count + most_bands - 1) / most_bands;
    for (size_t first = 0; first < rows->count; first += width) {
        const speed_row *row = jsi_table_at(rows, first);
        json_t *band = json_pack("{s:o}", "first_rank", jsi_json_count(row->rank));
        jsi_set(band, "first_host", json_host(job, row));
        float slowest[MAX_STEPS];
        memcpy(slowest, row->speed, steps * sizeof *slowest);
        for (size_t at = first + 1; at < JSI_MIN(first + width, rows->count); at++) {
            row = jsi_table_at(rows, at);
            for (size_t step = 0; step < steps; step++) slowest[step] = fminf(slowest[step], row->speed[step]);
        }
        jsi_set(band, "last_rank", jsi_json_count(row->rank));
        jsi_set(band, "last_host", json_host(job, row));
        jsi_set(band, "speed", json_speeds(slowest, steps));
        jsi_append(bands, band);
    }
    return bands;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const speed_row *)a)->rank, ((const speed_row *)b)->rank);
}

static int slowest_first(const void *left, const void *right) {
    const speed_row *a = left, *b = right;
    float a_mean = isnan(a->mean) ? INFINITY : a->mean, b_mean = isnan(b->mean) ? INFINITY : b->mean;
    return a_mean != b_mean ? JSI_ORDER(a_mean, b_mean) : by_rank(a, b);
}

static json_t *slowest_of(const jsi_job *job, jsi_table *rows) {
    json_t *slowest = json_array();
    jsi_table_sort(rows, slowest_first);
    for (size_t at = 0; at < JSI_MIN(rows->count, SLOWEST_RANKS); at++) {
        const speed_row *row = jsi_table_at(rows, at);
        if (!isnan(row->mean)) jsi_append(slowest, json_rank(job, row));
    }
    return slowest;
}

static json_t *per_rank_of(const jsi_job *job, const jsi_table *rows, size_t steps) {
    json_t *per_rank = json_array();
    for (size_t at = 0; at < rows->count; at++) {
        const speed_row *row = jsi_table_at(rows, at);
        json_t *rank = json_rank(job, row);
        jsi_set(rank, "speed", json_speeds(row->speed, steps));
        jsi_append(per_rank, rank);
    }
    return per_rank;
}

json_t *jsi_variance(jsi_job *job, jsi_extent extent) { return jsi_variance_in_bands(job, extent, MAX_BANDS); }

json_t *jsi_variance_in_bands(jsi_job *job, jsi_extent extent, size_t most_bands) {
    jsi_examined *work = jsi_examined_new(job);
    jsi_peers peers = jsi_peers_find(job, work);
    jsi_norms norms = jsi_norms_find(&peers);
    double length_ns = (double)JSI_MAX(job->until_ns - job->from_ns, 1);
    double most_steps = floor(jsi_clamp((double)MAX_CELLS / JSI_MAX(peers.rank_count, 1), MIN_STEPS, MAX_STEPS));
    pass_context context = {&norms, work, (double)job->from_ns,
                            .step_ns = ceil(length_ns / most_steps / JSI_EPOCH_NS) * JSI_EPOCH_NS};
    context.steps = (size_t)JSI_MIN(ceil(length_ns / context.step_ns), MAX_STEPS);
    jsi_table rows = {.row_bytes = sizeof(speed_row) + context.steps * sizeof(float)};
    jsi_run_pass(job, &(jsi_pass){"Measuring speeds", JSI_HISTORY_RECORDS, map_rank, .context = &context}, &rows, 1);

    json_t *result = json_object();
    jsi_set(result, "start_s", jsi_json_seconds(context.begin_ns));
    jsi_set(result, "step_s", jsi_json_seconds(context.step_ns));
    jsi_set(result, "slowest_ranks", slowest_of(job, &rows));
    jsi_table_sort(&rows, by_rank);
    jsi_set(result, "bands", bands_of(job, &rows, context.steps, most_bands));
    if (extent == JSI_WHOLE) jsi_set(result, "per_rank", per_rank_of(job, &rows, context.steps));
    jsi_add_device_speeds(job, context.steps, extent, result);
    jsi_table_free(&rows);
    jsi_norms_free(&norms);
    jsi_peers_free(&peers);
    jsi_examined_free(job, work);
    return result;
}
