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

void jsi_list_device_record(FILE *out, jsi_stream *stream, const jsi_record *record) {
    if (record->type == JSI_RECORD_OPERATION) list_operation(out, stream, &record->operation);
    if (record->type == JSI_RECORD_DEVICE_SUMS) list_sums(out, &record->device_sums);
    if (record->type == JSI_RECORD_DEVICE_EVENT) list_event(out, &record->device_event);
}
