#include "aggregate/devices/health.h"

#include "aggregate/run/engine.h"

/* CUDA and NVML need agree only in the last word of a name, the UUID. */
static uint64_t key_of(uint32_t rank, const char *name) {
    const char *word = strrchr(name, ' ');
    return jsi_hash_text(word ? word : name, rank);
}

static double if_read(double value) { return value > 0 ? value : NAN; }

static int by_device(const void *left, const void *right) {
    const jsi_health *a = left, *b = right;
    return a->name != b->name ? JSI_ORDER(a->name, b->name) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

jsi_health_spans jsi_read_health(jsi_stream *stream) {
    jsi_health_spans spans = {0};
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_device_health *seen = &record->device_health;
        double length_ns = (double)(seen->end_ns - seen->begin_ns);
        if (length_ns == 0) continue;
        JSI_PUSH(spans, (jsi_health){key_of(stream->rank->rank, seen->device_name),
                                     jsi_stream_text_key(stream, seen->device_name), stream->rank->rank, 0,
                                     (double)seen->begin_ns, (double)seen->end_ns, length_ns,
                                     seen->throttle_reasons ? length_ns : 0,
                                     seen->busy_percent == JSI_BUSY_UNREAD ? NAN : length_ns * seen->busy_percent / 100,
                                     seen->throttle_reasons, if_read(seen->clock_mhz), if_read(seen->highest_clock_mhz),
                                     if_read(seen->temperature_c), if_read(seen->power_mw / 1e3),
                                     if_read((double)seen->energy_mj / 1e3)});
    }
    JSI_SORT(spans, by_device);
    for (size_t i = 1; i < spans.count; i++)
        spans.items[i].device = spans.items[i - 1].device + (spans.items[i].name != spans.items[i - 1].name);
    return spans;
}

static double mean_of(double a, double b, double share_of_b) {
    return isnan(a + b) ? fmax(a, b) : a + (b - a) * share_of_b;
}

static void add_health(jsi_health *sum, const jsi_health *more) {
    double share = more->read_ns / (sum->read_ns + more->read_ns);
    double busy_share = mean_of(sum->busy_ns / sum->read_ns, more->busy_ns / more->read_ns, share);
    sum->end_ns = more->end_ns;
    sum->read_ns += more->read_ns;
    sum->throttled_ns += more->throttled_ns;
    sum->busy_ns = busy_share * sum->read_ns;
    sum->throttle_reasons |= more->throttle_reasons;
    sum->clock_mhz = mean_of(sum->clock_mhz, more->clock_mhz, share);
    sum->highest_clock_mhz = fmax(sum->highest_clock_mhz, more->highest_clock_mhz);
    sum->temperature_c = fmax(sum->temperature_c, more->temperature_c);
    sum->power_w = mean_of(sum->power_w, more->power_w, share);
    sum->energy_j = if_read(fmax(sum->energy_j, 0) + fmax(more->energy_j, 0));
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_health_spans spans = jsi_read_health(stream);
    (void)context;
    for (size_t at = 0; at < spans.count;) {
        jsi_health sum = spans.items[at++];
        while (at < spans.count && spans.items[at].device == sum.device) add_health(&sum, &spans.items[at++]);
        jsi_table_add(out, &sum, 1);
    }
    free(spans.items);
}

jsi_table jsi_find_health(const jsi_job *job, jsi_span span) {
    jsi_table table = JSI_KEYED(jsi_health, jsi_keep_first);
    jsi_run_pass(job, &(jsi_pass){"Reading devices", JSI_WANT(DEVICE_HEALTH), map_rank, .span = &span}, &table, 1);
    return table;
}

jsi_health jsi_health_of(const jsi_job *job, const jsi_table *table, uint32_t rank, uint64_t device_name) {
    const jsi_health *found = jsi_table_find(table, key_of(rank, jsi_job_text(job, device_name)));
    return found ? *found : (jsi_health){.read_ns = NAN, NAN, NAN, .clock_mhz = NAN, NAN, NAN, NAN, NAN};
}
