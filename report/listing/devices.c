#include "report/listing/devices.h"

#include "aggregate/devices/operations.h"

#include <inttypes.h>

static double seconds(uint64_t ns) { return jsi_seconds((double)ns); }

static void list_operation(FILE *out, jsi_stream *stream, const jsi_operation *operation) {
    fprintf(out, "operation %u %s %s", operation->id, jsi_operation_kind_name(operation->kind),
            jsi_job_text(stream->job, jsi_stream_text_key(stream, operation->name)));
    if (operation->shape.items[0]) fprintf(out, " shape=(%s)", jsi_label_shape(&operation->shape).text);
    if (operation->kind != JSI_DEVICE_WAIT)
        fprintf(out, " device=%u %s", operation->device,
                jsi_job_text(stream->job, jsi_stream_text_key(stream, operation->device_name)));
    fputc('\n', out);
}

static void list_sums(FILE *out, const jsi_device_sums *interval) {
    fprintf(out, "device_sums %.6f %.6f", seconds(interval->begin_ns), seconds(interval->end_ns));
    for (uint32_t i = 0; i < interval->device_count; i++) fprintf(out, " busy_ns.%u=%" PRIu64, i, interval->busy_ns[i]);
    fputc('\n', out);
    JSI_EACH (sum, interval->sums)
        fprintf(out, "  operation=%u count=%" PRIu64 " timed=%" PRIu64 " bytes=%" PRIu64 " time_ns=%" PRIu64 "\n",
                sum->operation, sum->count, sum->timed, sum->bytes, sum->time_ns);
}

static void list_event(FILE *out, const jsi_device_event *event) {
    fprintf(out, "  device_event %.7f %.7f launched=%.7f operation=%u queue=%u thread=%u bytes=%" PRIu64 "\n",
            seconds(event->begin_ns), seconds(event->end_ns), seconds(event->launched_ns), event->operation,
            event->queue, event->thread, event->bytes);
}

static void list_health(FILE *out, jsi_stream *stream, const jsi_device_health *health) {
    fprintf(
        out,
        "device_health %.6f %.6f throttle_reasons=%u clock_mhz=%u of %u temperature_c=%u power_mw=%u energy_mj=%" PRIu64
        " busy_percent=%u %s\n",
        seconds(health->begin_ns), seconds(health->end_ns), health->throttle_reasons, health->clock_mhz,
        health->highest_clock_mhz, health->temperature_c, health->power_mw, health->energy_mj, health->busy_percent,
        jsi_job_text(stream->job, jsi_stream_text_key(stream, health->device_name)));
}

static void list_communicator(FILE *out, const jsi_communicator *communicator) {
    fprintf(out, "communicator %.6f id=%08x size=%u entered=%" PRIu64 "\n", seconds(communicator->time_ns),
            communicator->id, communicator->size, communicator->entered);
}

void jsi_list_device_record(FILE *out, jsi_stream *stream, const jsi_record *record) {
    if (record->type == JSI_RECORD_DEVICE_HEALTH) list_health(out, stream, &record->device_health);
    if (record->type == JSI_RECORD_COMMUNICATOR) list_communicator(out, &record->communicator);
    if (record->type == JSI_RECORD_OPERATION) list_operation(out, stream, &record->operation);
    if (record->type == JSI_RECORD_DEVICE_SUMS) list_sums(out, &record->device_sums);
    if (record->type == JSI_RECORD_DEVICE_EVENT) list_event(out, &record->device_event);
}
