#include "aggregate/diagnosis/variance.h"

#include "aggregate/diagnosis/compare.h"
#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

/* Steps are whole epochs. A large job gets fewer of them, which bounds the size of the result. */
enum { MAX_STEPS = 120, MIN_STEPS = 20, MAX_CELLS = 2000000, SLOWEST_RANKS = 10 };

typedef struct {
    uint32_t rank;
    float mean;
    int32_t slowest_thread;
    float thread_mean; /* NAN without OpenMP threads */
    bool is_by_threads;
    float speed[]; /* NAN where there is nothing to compare */
} speed_row;

typedef struct {
    double begin_ns, step_ns;
    size_t steps;
} pass_context;

typedef struct {
    double baseline_ns, observed_ns, novel_ns;
} step_sum;

/* A step has a speed when a clear part of its computing has a baseline. */
static float speed_of(const step_sum *sum) {
    bool compared = sum->observed_ns > JSI_CLEAR_SHARE * (sum->observed_ns + sum->novel_ns) && sum->observed_ns > 0;
    return compared ? (float)(sum->baseline_ns / sum->observed_ns) : NAN;
}

static void add_part(step_sum *sum, const jsi_excess *excess, double part) {
    sum->baseline_ns += part * excess->baseline_ns;
    sum->observed_ns += part * (excess->baseline_ns + excess->extra_ns);
    sum->novel_ns += part * excess->novel_ns;
}

/* Returns the mean. */
static float measure(jsi_stream *stream, int32_t thread, const pass_context *context, float *speeds) {
    jsi_attributed *rank = jsi_read_and_attribute(stream, thread, NULL);
    step_sum sums[MAX_STEPS] = {0}, all = {0};
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_interval *interval = &rank->history.intervals.items[i];
        double begin = (interval->begin_ns - context->begin_ns) / context->step_ns;
        double end = (interval->end_ns - context->begin_ns) / context->step_ns;
        add_part(&all, &rank->excess.items[i], 1);
        for (size_t step = (size_t)JSI_MAX(begin, 0); (double)step < end && step < context->steps; step++)
            add_part(&sums[step], &rank->excess.items[i],
                     jsi_overlap(begin, end, (double)step, (double)step + 1) / (end - begin));
    }
    for (size_t step = 0; step < context->steps; step++) speeds[step] = speed_of(&sums[step]);
    return speed_of(&all);
}

/* Where no MPI calls give the rank a speed, it has that of its slowest thread. */
static void add_threads(jsi_stream *stream, const pass_context *context, speed_row *row) {
    float speeds[MAX_STEPS];
    bool by_threads = row->is_by_threads = isnan(row->mean);
    for (int32_t thread = 0, limit = jsi_thread_limit(stream); thread < limit; thread++) {
        float mean = measure(stream, thread, context, speeds);
        if (isnan(row->thread_mean) || mean < row->thread_mean) row->slowest_thread = thread, row->thread_mean = mean;
        for (size_t step = 0; by_threads && step < context->steps; step++)
            row->speed[step] = fminf(row->speed[step], speeds[step]);
    }
    if (by_threads) row->mean = row->thread_mean;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    speed_row *row = jsi_table_append(out);
    row->rank = stream->rank->rank;
    row->mean = measure(stream, JSI_WHOLE_RANK, context, row->speed);
    row->thread_mean = NAN;
    if (jsi_has_openmp(stream->job)) add_threads(stream, context, row);
}

static int slowest_first(const void *left, const void *right) {
    const speed_row *a = left, *b = right;
    float a_mean = isnan(a->mean) ? INFINITY : a->mean, b_mean = isnan(b->mean) ? INFINITY : b->mean;
    return a_mean != b_mean ? JSI_ORDER(a_mean, b_mean) : jsi_by_rank(a, b);
}

static jsi_rank_speed speed_of_rank(const jsi_job *job, const speed_row *row) {
    return (jsi_rank_speed){row->rank,
                            jsi_host_of(job, row->rank),
                            row->mean,
                            row->thread_mean,
                            isnan(row->thread_mean) ? JSI_UNKNOWN : row->slowest_thread,
                            row->speed};
}

static void list_bands(const jsi_job *job, size_t most_bands, jsi_variance *variance) {
    size_t count = variance->per_rank.count, width = (count + most_bands - 1) / most_bands;
    for (size_t at = 0; at < count; at += width) {
        const jsi_rank_speed *first = &variance->per_rank.items[at], *last = first + JSI_MIN(width, count - at) - 1;
        float *slowest =
            memcpy(jsi_keep(job, JSI_NEW(float, variance->steps)), first->speed, variance->steps * sizeof *slowest);
        for (const jsi_rank_speed *rank = first; rank <= last; rank++)
            for (size_t step = 0; step < variance->steps; step++)
                slowest[step] = fminf(slowest[step], rank->speed[step]);
        JSI_APPEND(job, variance->bands, (jsi_band_speed){first, last, slowest});
    }
}

static void list_ranks(const jsi_job *job, jsi_table *rows, jsi_variance *variance) {
    jsi_table_sort(rows, jsi_by_rank);
    jsi_table slowest = jsi_table_first(rows, SLOWEST_RANKS, slowest_first);
    for (size_t at = 0; at < rows->count; at++)
        JSI_APPEND(job, variance->per_rank, speed_of_rank(job, jsi_table_at(rows, at)));
    for (size_t at = 0; at < slowest.count; at++)
        JSI_APPEND(job, variance->slowest_ranks, speed_of_rank(job, jsi_table_at(&slowest, at)));
    JSI_KEEP_IF(rank, variance->slowest_ranks, !isnan(rank->mean_speed));
    jsi_take_rows(job, &slowest);
    jsi_take_rows(job, rows);
}

static const pass_context *steps_of(const jsi_job *job) {
    pass_context *context;
    if (!JSI_IS_NEW_RESULT(job, context, steps_of)) return context;
    double length_ns = (double)JSI_MAX(job->until_ns - job->from_ns, 1), ranks = 0;
    JSI_EACH (rank, job->ranks) ranks += rank->in_scope;
    double most_steps = floor(jsi_clamp(MAX_CELLS / ranks, MIN_STEPS, MAX_STEPS));
    *context =
        (pass_context){(double)job->from_ns, .step_ns = ceil(length_ns / most_steps / JSI_EPOCH_NS) * JSI_EPOCH_NS};
    context->steps = (size_t)JSI_MIN(ceil(length_ns / context->step_ns), MAX_STEPS);
    return context;
}

#define SPEEDS_PASS(job)                                                                                               \
    (&(jsi_shared_pass){{"Measuring speeds", JSI_WANT(EPOCH), map_rank, .context = steps_of(job)},                     \
                        {{.row_bytes = sizeof(speed_row) + steps_of(job)->steps * sizeof(float)}}})

void jsi_request_speeds(const jsi_job *job) {
    jsi_prepare_attribution(job);
    jsi_request_pass(job, SPEEDS_PASS(job));
}

typedef struct {
    uint32_t rank;
    float ratio;
} slow_rank;

/* A rank that is slow from start to end has its peers' baseline. */
static void hold_against_peers(const jsi_job *job, const jsi_peers *all, size_t steps, jsi_table *rows) {
    JSI_ARRAY(slow_rank) slow = {0};
    JSI_EACH_ROW (jsi_profile, own, all->profiles) {
        const jsi_profile *peers = jsi_quicker_peers(all, own);
        if (peers && peers->baseline_share > 0)
            JSI_PUSH(slow, (slow_rank){own->rank, (float)(own->baseline_share / peers->baseline_share)});
    }
    JSI_GATHER(job->workers, slow);
    for (size_t at = 0; at < rows->count; at++) {
        speed_row *row = jsi_table_at(rows, at);
        const slow_rank *found = JSI_FIND_RANK(const slow_rank, slow, row->rank);
        if (!found || row->is_by_threads) continue;
        row->mean /= found->ratio;
        for (size_t step = 0; step < steps; step++) row->speed[step] /= found->ratio;
    }
    free(slow.items);
}

const jsi_variance *jsi_find_variance(const jsi_job *job, jsi_extent extent, size_t most_bands) {
    const pass_context context = *steps_of(job);
    jsi_table rows;
    jsi_request_speeds(job);
    const jsi_peers *peers = &jsi_compare_peers(job)->peers;
    jsi_finish_pass(job, SPEEDS_PASS(job), &rows);
    hold_against_peers(job, peers, context.steps, &rows);

    jsi_variance *variance = JSI_RESULT(job, jsi_variance);
    *variance = (jsi_variance){context.begin_ns, context.step_ns, context.steps, .has_devices = jsi_has_devices(job),
                               .devices = jsi_find_device_speeds(job, context.step_ns, context.steps, extent)};
    list_ranks(job, &rows, variance);
    list_bands(job, most_bands, variance);
    variance->extent = extent;
    return variance;
}
