#include "format/heap.h"

#include "format/numbers.h"
#include "format/writer.h"

enum { MIN_SITE_BYTES = 8, HIGHEST_LEVEL = 62 };
#define LARGEST_AMOUNT 0x1p62

static void put_amount(jsi_buffer *out, double amount) {
    jsi_put_varint(out, (uint64_t)(jsi_clamp(amount, 0, LARGEST_AMOUNT) + 0.5));
}

static void put_estimate(jsi_buffer *out, jsi_estimated_bytes estimate) {
    put_amount(out, estimate.bytes);
    put_amount(out, sqrt(JSI_MAX(estimate.variance, 0)));
}

void jsi_write_heap(jsi_buffer *out, const jsi_heap_record *heap) {
    size_t start = jsi_record_begin(out, JSI_RECORD_HEAP);
    jsi_put_varint(out, jsi_in_units(heap->begin_ns, JSI_US));
    jsi_put_varint(out, jsi_in_units(jsi_minus_or_zero(heap->end_ns, heap->begin_ns), JSI_US));
    jsi_put_varint(out, jsi_in_units(JSI_MIN(heap->peak_ns, heap->end_ns), JSI_US));
    jsi_put_varint(out, heap->level);
    jsi_put_varint(out, heap->sites.count);
    JSI_EACH (site, heap->sites) {
        jsi_put_varint(out, 2 * (uint64_t)site->path + site->mapped);
        put_amount(out, site->blocks);
        put_estimate(out, site->allocated);
        put_estimate(out, site->live);
        put_estimate(out, site->at_peak);
    }
    jsi_record_end(out, start);
}

static double get_amount(jsi_cursor *in) { return (double)jsi_get_at_most(in, (uint64_t)LARGEST_AMOUNT); }

static jsi_estimated_bytes get_estimate(jsi_cursor *in) {
    double bytes = get_amount(in), deviation = get_amount(in);
    return (jsi_estimated_bytes){bytes, deviation * deviation};
}

void jsi_read_heap(jsi_cursor *in, jsi_heap_record *heap) {
    jsi_get_span(in, &heap->begin_ns, &heap->end_ns);
    heap->peak_ns = jsi_get_time(in, JSI_US);
    heap->level = (uint32_t)jsi_get_at_most(in, HIGHEST_LEVEL);
    size_t count = jsi_get_at_most(in, JSI_MIN(JSI_MAX_HEAP_SITES, jsi_cursor_left(in) / MIN_SITE_BYTES));
    heap->sites.count = JSI_RESERVE(heap->sites, count) ? count : jsi_cursor_fail(in);
    JSI_EACH (site, heap->sites) {
        uint64_t origin = jsi_get_at_most(in, 2 * (uint64_t)UINT32_MAX + 1);
        site->path = (uint32_t)(origin / 2);
        site->mapped = origin % 2;
        site->blocks = get_amount(in);
        site->allocated = get_estimate(in);
        site->live = get_estimate(in);
        site->at_peak = get_estimate(in);
    }
}
