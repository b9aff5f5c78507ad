#include "aggregate/devices/speeds.h"

#include "aggregate/devices/launches.h"
#include "aggregate/run/engine.h"

enum { SLOWEST_DEVICES = 8 };

typedef struct {
    uint32_t rank, device;
    uint64_t name;
    uint64_t kernel; /* that lost most beyond its noise, or 0 */
    float mean;
    float speed[]; /* NAN where there is nothing to compare */
} speed_row;

typedef struct {
    const jsi_device_baselines *baselines;
    double begin_ns, step_ns;
    size_t steps;
} pass_context;

typedef struct {
    double baseline_ns, observed_ns;
} step_sum;

/* The sum after the last step is for them all. Returns the time beyond the series' noise. */
static double add_series(const pass_context *context, const jsi_launch_series *series, step_sum *sums) {
    double slow_ns = 0;
    for (const jsi_launches *each = series->first; each < series->end; each++) {
        double begin = (each->begin_ns - context->begin_ns) / context->step_ns,
               baseline_ns = each->count * series->baseline_ns;
        double end = (each->end_ns - context->begin_ns) / context->step_ns;
        for (size_t step = (size_t)fmax(begin, 0); (double)step < end && step < context->steps && end > begin; step++) {
            double part = jsi_overlap(begin, end, (double)step, (double)step + 1) / (end - begin);
            sums[step].baseline_ns += part * baseline_ns;
            sums[step].observed_ns += part * each->time_ns;
        }
        sums[context->steps].baseline_ns += baseline_ns;
        sums[context->steps].observed_ns += each->time_ns;
        slow_ns += fmax(each->time_ns - (1 + series->bar) * baseline_ns, 0);
    }
    return slow_ns;
}

static float speed_of(step_sum sum) { return sum.observed_ns > 0 ? (float)(sum.baseline_ns / sum.observed_ns) : NAN; }

static void add_device(const pass_context *context, const jsi_launch_history *history, uint32_t rank, uint32_t device,
                       jsi_table *out) {
    speed_row *row = jsi_table_append(out);
    *row = (speed_row){rank, .device = device};
    const double least_share = 0.02; /* of the device's time, for a kernel to be named */
    step_sum *sums = JSI_NEW(step_sum, context->steps + 1);
    double most_ns = 0;
    JSI_EACH (series, history->series) {
        if (series->kernel.device != row->device) continue;
        double slow_ns = add_series(context, series, sums);
        row->name = series->kernel.device_name;
        if (slow_ns > most_ns) most_ns = slow_ns, row->kernel = series->kernel.name;
    }
    if (most_ns < least_share * sums[context->steps].observed_ns) row->kernel = 0;
    row->mean = speed_of(sums[context->steps]);
    for (size_t step = 0; step < context->steps; step++) row->speed[step] = speed_of(sums[step]);
    free(sums);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_launch_history history = jsi_launch_history_read(stream, context->baselines);
    bool used[JSI_MAX_DEVICES] = {0};
    JSI_EACH (series, history.series) used[series->kernel.device] = true;
    for (uint32_t device = 0; device < JSI_MAX_DEVICES; device++)
        if (used[device]) add_device(context, &history, stream->rank->rank, device, out);
    jsi_launch_history_free(&history);
}

static int slowest_first(const void *left, const void *right) {
    const speed_row *a = left, *b = right;
    if (a->mean != b->mean) return JSI_ORDER(a->mean, b->mean);
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->device, b->device);
}

jsi_device_speeds jsi_find_device_speeds(const jsi_job *job, double step_ns, size_t steps, jsi_extent extent) {
    jsi_device_speeds speeds = {0};
    if (!jsi_has_devices(job)) return speeds;
    jsi_device_baselines baselines = jsi_device_baselines_find(job);
    pass_context context = {&baselines, (double)job->from_ns, step_ns, steps};
    /* An even count of speeds keeps each row aligned. */
    jsi_table devices = {.row_bytes = sizeof(speed_row) + (steps + steps % 2) * sizeof(float)};
    jsi_run_pass(job, &(jsi_pass){"Measuring devices' speeds", JSI_LAUNCH_RECORDS, map_rank, .context = &context},
                 &devices, 1);
    jsi_table_sort(&devices, slowest_first);
    for (size_t at = 0; at < devices.count && (extent == JSI_WHOLE || at < SLOWEST_DEVICES); at++) {
        const speed_row *row = jsi_table_at(&devices, at);
        JSI_APPEND(job, speeds,
                   (jsi_device_speed){row->rank, row->device, jsi_host_of(job, row->rank), jsi_job_text(job, row->name),
                                      row->kernel ? jsi_job_text(job, row->kernel) : NULL, row->mean, row->speed});
    }
    jsi_take_rows(job, &devices);
    jsi_table_free(&baselines.kernels);
    return speeds;
}
