#include "format/devices.h"

#include "format/numbers.h"
#include "format/writer.h"

enum { MIN_SUM_BYTES = 5 };
#define LARGEST_COUNT (UINT64_C(1) << 56)

void jsi_write_operation(jsi_buffer *out, const jsi_operation *operation) {
    size_t start = jsi_record_begin(out, JSI_RECORD_OPERATION);
    jsi_put_varint(out, operation->id);
    jsi_put_varint(out, operation->kind);
    jsi_put_varint(out, operation->device);
    jsi_put_varint(out, operation->path);
    for (int i = 0; i < JSI_DIMENSIONS; i++) {
        jsi_put_varint(out, operation->shape.items[i]);
        jsi_put_varint(out, operation->shape.block[i]);
    }
    jsi_put_text(out, operation->name);
    jsi_put_text(out, operation->device_name);
    jsi_record_end(out, start);
}

static uint32_t get_operation(jsi_cursor *in) { return (uint32_t)jsi_get_at_most(in, JSI_MAX_OPERATIONS - 1); }

void jsi_read_operation(jsi_cursor *in, jsi_operation *operation) {
    operation->id = get_operation(in);
    operation->kind = (jsi_operation_kind)jsi_get_at_most(in, JSI_OPERATION_KINDS - 1);
    operation->device = (uint32_t)jsi_get_at_most(in, JSI_MAX_DEVICES - 1);
    operation->path = jsi_get_u32(in);
    for (int i = 0; i < JSI_DIMENSIONS; i++) {
        operation->shape.items[i] = jsi_get_varint(in);
        operation->shape.block[i] = jsi_get_varint(in);
    }
}

void jsi_write_device_sums(jsi_buffer *out, const jsi_device_sums *span) {
    size_t start = jsi_record_begin(out, JSI_RECORD_DEVICE_SUMS);
    uint64_t begin = jsi_in_units(span->begin_ns, JSI_US);
    jsi_put_varint(out, begin);
    jsi_put_varint(out, jsi_minus_or_zero(jsi_in_units(span->end_ns, JSI_US), begin));
    jsi_put_varint(out, span->device_count);
    for (uint32_t i = 0; i < span->device_count; i++) jsi_put_varint(out, span->busy_ns[i]);
    jsi_put_varint(out, span->sums.count);
    JSI_EACH (sum, span->sums) {
        jsi_put_varint(out, sum->operation);
        jsi_put_varint(out, sum->count);
        jsi_put_varint(out, sum->count - sum->timed);
        jsi_put_varint(out, sum->bytes);
        jsi_put_varint(out, sum->time_ns);
    }
    jsi_record_end(out, start);
}

void jsi_read_device_sums(jsi_cursor *in, jsi_device_sums *span) {
    jsi_get_span(in, &span->begin_ns, &span->end_ns);
    span->device_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_DEVICES);
    for (uint32_t i = 0; i < span->device_count; i++) span->busy_ns[i] = jsi_get_time(in, 1);
    size_t count = jsi_get_at_most(in, JSI_MIN(JSI_MAX_OPERATIONS, jsi_cursor_left(in) / MIN_SUM_BYTES));
    span->sums.count = JSI_RESERVE(span->sums, count) ? count : jsi_cursor_fail(in);
    JSI_EACH (sum, span->sums) {
        sum->operation = get_operation(in);
        sum->count = jsi_get_at_most(in, LARGEST_COUNT);
        sum->timed = sum->count - jsi_get_at_most(in, sum->count);
        sum->bytes = jsi_get_at_most(in, LARGEST_COUNT);
        sum->time_ns = jsi_get_time(in, 1);
    }
}

void jsi_write_device_event(jsi_buffer *out, const jsi_device_event *event) {
    size_t start = jsi_record_begin(out, JSI_RECORD_DEVICE_EVENT);
    uint64_t launched = jsi_in_units(event->launched_ns, JSI_EVENT_UNIT_NS);
    uint64_t begin = JSI_MAX(jsi_in_units(event->begin_ns, JSI_EVENT_UNIT_NS), launched);
    jsi_put_varint(out, event->operation);
    jsi_put_varint(out, event->queue);
    jsi_put_varint(out, event->thread);
    jsi_put_varint(out, event->bytes);
    jsi_put_varint(out, launched);
    jsi_put_varint(out, begin - launched);
    jsi_put_varint(out, jsi_minus_or_zero(jsi_in_units(event->end_ns, JSI_EVENT_UNIT_NS), begin));
    jsi_record_end(out, start);
}

void jsi_read_device_event(jsi_cursor *in, jsi_device_event *event) {
    event->operation = get_operation(in);
    event->queue = jsi_get_u32(in);
    event->thread = jsi_get_u32(in);
    event->bytes = jsi_get_at_most(in, LARGEST_COUNT);
    event->launched_ns = jsi_get_time(in, JSI_EVENT_UNIT_NS);
    event->begin_ns = event->launched_ns + jsi_get_time(in, JSI_EVENT_UNIT_NS);
    event->end_ns = event->begin_ns + jsi_get_time(in, JSI_EVENT_UNIT_NS);
}

void jsi_write_device_health(jsi_buffer *out, const jsi_device_health *health) {
    const uint64_t fields[] = {jsi_in_units(health->begin_ns, JSI_US),
                               jsi_in_units(jsi_minus_or_zero(health->end_ns, health->begin_ns), JSI_US),
                               health->throttle_reasons,
                               health->clock_mhz,
                               health->highest_clock_mhz,
                               health->temperature_c,
                               health->power_mw,
                               health->energy_mj,
                               health->busy_percent};
    size_t start = jsi_record_begin(out, JSI_RECORD_DEVICE_HEALTH);
    for (size_t i = 0; i < JSI_COUNT(fields); i++) jsi_put_varint(out, fields[i]);
    jsi_put_text(out, health->device_name);
    jsi_record_end(out, start);
}

void jsi_read_device_health(jsi_cursor *in, jsi_device_health *health) {
    jsi_get_span(in, &health->begin_ns, &health->end_ns);
    health->throttle_reasons = jsi_get_u32(in);
    health->clock_mhz = jsi_get_u32(in);
    health->highest_clock_mhz = jsi_get_u32(in);
    health->temperature_c = jsi_get_u32(in);
    health->power_mw = jsi_get_u32(in);
    health->energy_mj = jsi_get_at_most(in, LARGEST_COUNT);
    health->busy_percent = (uint32_t)jsi_get_at_most(in, JSI_BUSY_UNREAD);
}
