#include "sampler/health/collector.h"

#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/health/connection.h"
#include "sampler/health/reading.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>

/* A monitor may just be ending, or may have been killed. One that keeps failing is left alone. */
enum { MAX_CONNECTIONS = 3 };
/* A span lasts this share of the run so far, or one reading. One that a change of throttling ends may be this many
 * times shorter. */
static const double SPAN_SHARE = 1.0 / 256, EARLY_END = 16;

/* A reading stands for the epochs until the next, if that comes in time. */
static const uint64_t STALE_NS = 3 * JSI_READ_EVERY_NS / 2;

typedef struct {
    jsi_reading latest;
    jsi_device_health span; /* as long as its measured time; without the means, which follow, each times that time */
    double clock_mhz_ns, power_mw_ns, busy_percent_ns, energy_mj;
} device;

static JSI_ARRAY(device) devices;
static jsi_buffer finished; /* what the journal has not taken */
static int monitor = -1, connections;
static bool is_ending;

static void write_span(const device *of, jsi_buffer *out) {
    jsi_device_health mean = of->span;
    double length_ns = (double)(mean.end_ns - mean.begin_ns);
    if (length_ns == 0) return;
    mean.clock_mhz = (uint32_t)(of->clock_mhz_ns / length_ns + 0.5);
    mean.power_mw = (uint32_t)(of->power_mw_ns / length_ns + 0.5);
    if (mean.busy_percent != JSI_BUSY_UNREAD) mean.busy_percent = (uint32_t)(of->busy_percent_ns / length_ns + 0.5);
    mean.energy_mj = (uint64_t)of->energy_mj;
    mean.device_name = of->latest.name;
    jsi_write_device_health(out, &mean);
}

static void finish_span(device *of) {
    write_span(of, &finished);
    *of = (device){.latest = of->latest};
}

static void add_epoch(device *to, const jsi_epoch *epoch) {
    const jsi_device_health *reading = &to->latest.health;
    jsi_device_health *span = &to->span;
    double longest_ns = fmax((double)epoch->end_ns * SPAN_SHARE, JSI_READ_EVERY_NS);
    if (reading->throttle_reasons != span->throttle_reasons) longest_ns /= EARLY_END;
    if ((double)jsi_minus_or_zero(epoch->begin_ns, span->begin_ns) >= longest_ns) finish_span(to);
    uint64_t added_ns = epoch->end_ns - epoch->begin_ns;
    span->begin_ns = jsi_minus_or_zero(epoch->begin_ns, span->end_ns - span->begin_ns);
    span->end_ns = epoch->end_ns;
    span->throttle_reasons |= reading->throttle_reasons;
    span->highest_clock_mhz = reading->highest_clock_mhz;
    span->temperature_c = JSI_MAX(span->temperature_c, reading->temperature_c);
    span->busy_percent = JSI_MAX(span->busy_percent, reading->busy_percent);
    to->clock_mhz_ns += reading->clock_mhz * (double)added_ns;
    to->power_mw_ns += reading->power_mw * (double)added_ns;
    to->busy_percent_ns += reading->busy_percent * (double)added_ns;
    to->energy_mj += (double)reading->energy_mj * (double)added_ns / JSI_S;
}

static void take(const jsi_reading *reading) {
    JSI_EACH (each, devices)
        if (strcmp(each->latest.name, reading->name) == 0) return (void)(each->latest = *reading);
    (void)JSI_TRY_PUSH(devices, (device){.latest = *reading});
}

static void receive(void) {
    jsi_reading reading;
    ssize_t got;
    while ((got = recv(monitor, &reading, sizeof reading, 0)) == sizeof reading) take(&reading);
    if (got < 0 && errno == EAGAIN) return;
    close(monitor);
    monitor = -1;
    if (connections == MAX_CONNECTIONS && !is_ending)
        jsi_take_note(0, JSI_MONITOR_NAME " kept failing, so the GPUs were not read to the end");
}

static void close_epoch(jsi_epoch *epoch) {
    if (monitor < 0 && connections < MAX_CONNECTIONS && !is_ending && jsi_has_gpu_driver())
        connections++, monitor = jsi_connect_to_monitor();
    if (monitor >= 0) receive();
    JSI_EACH (each, devices)
        if (each->latest.health.end_ns + STALE_NS > jsi_self.origin_ns + epoch->end_ns) add_epoch(each, epoch);
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)begin_ns, (void)end_ns;
    jsi_put_bytes(out, finished.items, finished.count);
    out->failed |= finished.failed;
    JSI_EACH (each, devices) {
        write_span(each, out);
        if (consume) *each = (device){.latest = each->latest};
    }
    if (consume) jsi_buffer_clear(&finished);
}

/* The socket of an earlier recording went with its helper. */
static void begin(void) {
    monitor = -1;
    connections = 0;
    is_ending = false;
    devices.count = 0;
    jsi_buffer_clear(&finished);
}

static void end(void) { is_ending = true; }

const jsi_extension jsi_health_extension = {
    .begin = begin, .close_epoch = close_epoch, .summarise = summarise, .end = end};
