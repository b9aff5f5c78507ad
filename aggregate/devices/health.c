#include "aggregate/devices/health.h"

#include "aggregate/run/engine.h"

/* Until the end, the clock and the power are multiplied by their time. */
static void add_health(void *into, const void *from) {
    jsi_health *sum = into;
    const jsi_health *more = from;
    sum->read_ns += more->read_ns;
    sum->throttled_ns += more->throttled_ns;
    sum->throttle_reasons |= more->throttle_reasons;
    sum->clock_mhz += more->clock_mhz;
    sum->highest_clock_mhz = fmax(sum->highest_clock_mhz, more->highest_clock_mhz);
    sum->temperature_c = fmax(sum->temperature_c, more->temperature_c);
    sum->power_w += more->power_w;
    sum->energy_j += more->energy_j;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_device_health *seen = &record->device_health;
        double length_ns = (double)(seen->end_ns - seen->begin_ns);
        jsi_table_add(out,
                      &(jsi_health){jsi_stream_text_key(stream, seen->device_name), length_ns,
                                    seen->throttle_reasons ? length_ns : 0, seen->throttle_reasons,
                                    seen->clock_mhz * length_ns, seen->highest_clock_mhz, seen->temperature_c,
                                    seen->power_mw / 1e3 * length_ns, (double)seen->energy_mj / 1e3},
                      1);
    }
}

jsi_table jsi_find_health(const jsi_job *job, jsi_span span) {
    jsi_table table = JSI_KEYED(jsi_health, add_health);
    jsi_run_pass(job,
                 &(jsi_pass){"Reading devices", JSI_WANT(DEVICE_HEALTH), map_rank, .whole_run = true, .span = &span},
                 &table, 1);
    return table;
}

static double if_read(double value) { return value > 0 ? value : NAN; }

jsi_health jsi_health_of(const jsi_table *table, uint64_t device_name) {
    const jsi_health *found = jsi_table_find(table, device_name), sum = found ? *found : (jsi_health){0};
    return (jsi_health){device_name,
                        if_read(sum.read_ns),
                        found ? sum.throttled_ns : NAN,
                        sum.throttle_reasons,
                        if_read(sum.clock_mhz / sum.read_ns),
                        if_read(sum.highest_clock_mhz),
                        if_read(sum.temperature_c),
                        if_read(sum.power_w / sum.read_ns),
                        if_read(sum.energy_j)};
}
