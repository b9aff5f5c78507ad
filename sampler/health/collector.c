#include "sampler/health/collector.h"

#include "sampler/core/process.h"
#include "sampler/health/connection.h"
#include "sampler/health/reading.h"

#include <errno.h>
#include <sys/socket.h>

/* A monitor may just be ending, or may have been killed. One that keeps failing is left alone. */
enum { MAX_CONNECTIONS = 3 };
/* A span lasts this share of the run so far. One that a change of throttling ends may be this many times shorter. */
static const double SPAN_SHARE = 1.0 / 256, EARLY_END = 16;

typedef struct {
    jsi_reading sum; /* but for the means, which follow, each times its span */
    double clock_mhz_ns, power_mw_ns, busy_percent_ns;
} span;

static JSI_ARRAY(span) spans;
static jsi_buffer finished; /* what the journal has not taken */
static int monitor = -1, connections;
static uint64_t measured_from_ns, measured_until_ns; /* the latest epochs that follow each other */

static void write_span(const span *of, jsi_buffer *out) {
    jsi_device_health mean = of->sum.health;
    double length_ns = (double)(mean.end_ns - mean.begin_ns);
    if (length_ns == 0) return;
    mean.clock_mhz = (uint32_t)(of->clock_mhz_ns / length_ns + 0.5);
    mean.power_mw = (uint32_t)(of->power_mw_ns / length_ns + 0.5);
    if (mean.busy_percent != JSI_BUSY_UNREAD) mean.busy_percent = (uint32_t)(of->busy_percent_ns / length_ns + 0.5);
    mean.device_name = of->sum.name;
    jsi_write_device_health(out, &mean);
}

static void finish(span *of) {
    write_span(of, &finished);
    of->sum.health = (jsi_device_health){0};
    of->clock_mhz_ns = of->power_mw_ns = of->busy_percent_ns = 0;
}

static span *span_of(const jsi_reading *reading) {
    JSI_EACH (each, spans)
        if (strcmp(each->sum.name, reading->name) == 0) return each;
    if (!JSI_TRY_PUSH(spans, (span){.sum = *reading})) return NULL;
    spans.items[spans.count - 1].sum.health = (jsi_device_health){0};
    return &spans.items[spans.count - 1];
}

static void add(span *into, const jsi_device_health *reading) {
    jsi_device_health *sum = &into->sum.health;
    double longest_ns = (double)sum->end_ns * SPAN_SHARE, added_ns = (double)(reading->end_ns - reading->begin_ns);
    if (reading->throttle_reasons != sum->throttle_reasons) longest_ns /= EARLY_END;
    if (reading->begin_ns != sum->end_ns || (double)(sum->end_ns - sum->begin_ns) >= longest_ns) finish(into);
    if (!sum->end_ns) sum->begin_ns = reading->begin_ns;
    into->clock_mhz_ns += reading->clock_mhz * added_ns;
    into->power_mw_ns += reading->power_mw * added_ns;
    into->busy_percent_ns += reading->busy_percent * added_ns;
    sum->end_ns = reading->end_ns;
    sum->throttle_reasons |= reading->throttle_reasons;
    sum->highest_clock_mhz = reading->highest_clock_mhz;
    sum->temperature_c = JSI_MAX(sum->temperature_c, reading->temperature_c);
    sum->busy_percent = JSI_MAX(sum->busy_percent, reading->busy_percent);
    sum->energy_mj += reading->energy_mj;
}

/* Only what lies in measured time counts. */
static void take(jsi_reading *reading) {
    jsi_device_health *health = &reading->health;
    double length_ns = (double)(health->end_ns - health->begin_ns);
    health->begin_ns = JSI_MAX(jsi_minus_or_zero(health->begin_ns, jsi_self.origin_ns), measured_from_ns);
    health->end_ns = jsi_minus_or_zero(health->end_ns, jsi_self.origin_ns);
    span *into = health->begin_ns < health->end_ns ? span_of(reading) : NULL;
    if (!into) return;
    health->energy_mj = (uint64_t)((double)health->energy_mj * (double)(health->end_ns - health->begin_ns) / length_ns);
    add(into, health);
}

static void disconnect(void) {
    if (monitor >= 0) close(monitor);
    monitor = -1;
}

static void close_epoch(jsi_epoch *epoch) {
    if (epoch->begin_ns != measured_until_ns) measured_from_ns = epoch->begin_ns;
    measured_until_ns = epoch->end_ns;
    if (monitor < 0 && connections < MAX_CONNECTIONS && jsi_has_gpu_driver())
        connections++, monitor = jsi_connect_to_monitor();
    if (monitor < 0) return;
    jsi_reading reading;
    ssize_t got;
    while ((got = recv(monitor, &reading, sizeof reading, 0)) == sizeof reading) take(&reading);
    if (got >= 0 || errno != EAGAIN) disconnect();
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)begin_ns, (void)end_ns;
    jsi_put_bytes(out, finished.items, finished.count);
    out->failed |= finished.failed;
    JSI_EACH (each, spans) write_span(each, out);
    if (!consume) return;
    spans.count = 0;
    jsi_buffer_clear(&finished);
}

/* The socket of an earlier recording went with its helper. */
static void begin(void) {
    monitor = -1;
    connections = 0;
    spans.count = measured_from_ns = measured_until_ns = 0;
    jsi_buffer_clear(&finished);
}

/* The last epoch starts no monitor. */
static void end(void) { connections = MAX_CONNECTIONS; }

const jsi_extension jsi_health_extension = {
    .begin = begin, .close_epoch = close_epoch, .summarise = summarise, .end = end};
