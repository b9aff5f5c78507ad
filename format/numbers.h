/* How the writer and the reader agree to shorten numbers. Private to format/. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

#include <math.h>

/* Times in edges keep 11 significant bits (0.05%) in two bytes: a 6-bit exponent over a 10-bit fraction. */
static inline uint16_t jsi_shorten(double value) {
    if (value < 2048) return value > 0 ? (uint16_t)lround(value) : 0;
    int exponent = 0;
    double fraction = frexp(JSI_MIN(value, 0x1p62), &exponent);
    return (uint16_t)((long)(exponent - 11) * 1024 + lround(fraction * 2048));
}

static inline double jsi_lengthen(uint16_t code) {
    if (code < 2048) return code;
    return (double)(1024 + (code & 1023)) * (double)(INT64_C(1) << ((code >> 10) - 1));
}

/* A minimum is stored as a share of the mean, and a deviation as a multiple of it, each in one byte that is finest
 * near zero. */
static inline uint8_t jsi_shorten_ratio(double value, double mean, double largest) {
    return mean > 0 ? (uint8_t)lround(255 * sqrt(jsi_clamp(value / mean / largest, 0, 1))) : 0;
}

static inline double jsi_lengthen_ratio(uint8_t code, double mean, double largest) {
    return mean * largest * (code * code * (1.0 / (255 * 255)));
}

#define JSI_LARGEST_DEVIATION 16.0

enum {
    JSI_EDGE_HAS_BYTES = 4, /* flags that exist only on disk */
    JSI_EDGE_PARTLY_TIMED = 8,
};

enum { JSI_EPOCH_HAS_LATE_METRICS = 256 }; /* likewise */

static inline uint64_t jsi_metric_unit(unsigned metric) { return JSI_MAX(jsi_metrics[metric].unit, 1); }

/* Cut at JSI_MAX_TEXT_BYTES. */
void jsi_put_text(jsi_buffer *out, const char *text);

/* The resolution of the times of events. */
#define JSI_EVENT_UNIT_NS 100

enum { JSI_NUMBER_SLOTS = 256 };

/* A message's number is stored as the jump from the last one in the same slot, which is nearly always 1. */
static inline unsigned jsi_number_slot(const jsi_message *message) {
    uint32_t lane = jsi_lane(message->communicator, message->tag);
    return ((uint32_t)message->peer * 113 + lane * JSI_DIRECTIONS + message->direction) % JSI_NUMBER_SLOTS;
}

static inline uint64_t jsi_in_units(uint64_t value, uint64_t unit) { return (value + unit / 2) / unit; }

static inline uint64_t jsi_get_time(jsi_cursor *in, uint64_t unit) {
    return jsi_get_at_most(in, JSI_LONGEST_NS / unit) * unit;
}

static inline void jsi_get_span(jsi_cursor *in, uint64_t *begin_ns, uint64_t *end_ns) {
    *begin_ns = jsi_get_time(in, JSI_US);
    *end_ns = *begin_ns + jsi_get_time(in, JSI_US);
}

JSI_INLINE uint32_t jsi_get_site(jsi_cursor *in) { return (uint32_t)jsi_get_at_most(in, JSI_MAX_SITES - 1); }

static inline int32_t jsi_get_rank(jsi_cursor *in, int64_t base) {
    int64_t rank = (int64_t)((uint64_t)jsi_get_signed(in) + (uint64_t)base);
    return (int32_t)(rank >= JSI_UNKNOWN_PEER && rank < JSI_MAX_RANKS ? rank : (int64_t)jsi_cursor_fail(in));
}
