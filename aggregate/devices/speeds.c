#include "aggregate/devices/speeds.h"

#include "aggregate/devices/launches.h"
#include "aggregate/run/engine.h"

#include <math.h>

enum { SLOWEST_DEVICES = 8 };

typedef struct {
    uint32_t rank, device;
    uint64_t name;
    uint64_t kernel; /* that lost most beyond its noise, or 0 */
    float mean;
    float speed[]; /* NAN where there is nothing to compare */
} speed_row;

typedef struct {
    const jsi_device_norms *norms;
    double begin_ns, step_ns;
    size_t steps;
} pass_context;

typedef struct {
    double usual_ns, observed_ns;
} step_sum;

/* The sum after the last step is for them all. Returns the time beyond the series' noise. */
static double add_series(const pass_context *context, const jsi_launch_series *series, step_sum *sums) {
    double slow_ns = 0;
    for (const jsi_launches *each = series->first; each < series->end; each++) {
        double begin = (each->begin_ns - context->begin_ns) / context->step_ns,
               usual_ns = each->count * series->usual_ns;
        double end = (each->end_ns - context->begin_ns) / context->step_ns;
        for (size_t step = (size_t)fmax(begin, 0); (double)step < end && step < context->steps && end > begin; step++) {
            double part = jsi_overlap(begin, end, (double)step, (double)step + 1) / (end - begin);
            sums[step].usual_ns += part * usual_ns;
            sums[step].observed_ns += part * each->time_ns;
        }
        sums[context->steps].usual_ns += usual_ns;
        sums[context->steps].observed_ns += each->time_ns;
        slow_ns += fmax(each->time_ns - (1 + series->bar) * usual_ns, 0);
    }
    return slow_ns;
}

static float speed_of(step_sum sum) { return sum.observed_ns > 0 ? (float)(sum.usual_ns / sum.observed_ns) : NAN; }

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
    jsi_launch_history history = jsi_launch_history_read(stream, context->norms);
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

static json_t *device_json(const jsi_job *job, const speed_row *device, size_t steps) {
    json_t *row = json_object(), *speeds = json_array();
    for (size_t step = 0; step < steps; step++) jsi_append(speeds, jsi_json_speed(device->speed[step]));
    jsi_set(row, "rank", jsi_json_count(device->rank));
    jsi_set(row, "host", jsi_json_text(jsi_host_name(job, jsi_job_rank(job, device->rank))));
    jsi_set(row, "device", jsi_json_count(device->device));
    jsi_set(row, "name", jsi_json_text(jsi_job_text(job, device->name)));
    jsi_set(row, "mean_speed", jsi_json_speed(device->mean));
    jsi_set(row, "cause", jsi_json_text(device->kernel ? "device" : NULL));
    jsi_set(row, "kernel", jsi_json_text(device->kernel ? jsi_job_text(job, device->kernel) : NULL));
    jsi_set(row, "speed", speeds);
    return row;
}

void jsi_add_device_speeds(jsi_job *job, size_t steps, jsi_extent extent, json_t *variance) {
    if (!jsi_has_devices(job)) return;
    jsi_device_norms norms = jsi_device_norms_find(job);
    pass_context context = {&norms, (double)job->from_ns, jsi_number_at(variance, "step_s") * 1e9, steps};
    /* An even count of speeds keeps each row aligned. */
    jsi_table devices = {.row_bytes = sizeof(speed_row) + (steps + steps % 2) * sizeof(float)};
    jsi_run_pass(job, &(jsi_pass){"Measuring devices' speeds", JSI_LAUNCH_RECORDS, map_rank, .context = &context},
                 &devices, 1);
    jsi_table_sort(&devices, slowest_first);
    json_t *rows = json_array();
    for (size_t at = 0; at < devices.count && (extent == JSI_WHOLE || at < SLOWEST_DEVICES); at++)
        jsi_append(rows, device_json(job, jsi_table_at(&devices, at), steps));
    jsi_set(variance, "devices", rows);
    jsi_table_free(&devices);
    jsi_table_free(&norms.kernels);
}
