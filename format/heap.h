/* The record of allocations, which --memory adds to the summaries. docs/format.md gives its bytes. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

enum { JSI_MAX_HEAP_SITES = 1 << 13 };

typedef struct {
    double bytes, variance; /* the variance is 0 for an exact value */
} jsi_estimated_bytes;

static inline void jsi_add_bytes(jsi_estimated_bytes *into, jsi_estimated_bytes more, double factor) {
    into->bytes += factor * more.bytes;
    into->variance += factor * more.variance;
}

typedef struct {
    uint32_t path;
    bool mapped; /* by mmap, not by an allocator */
    double blocks;
    jsi_estimated_bytes allocated; /* this and `blocks` are for the span */
    jsi_estimated_bytes live;      /* at the span's end */
    jsi_estimated_bytes at_peak;
} jsi_heap_site;

/* The sites that changed in a span. The others stand as their last record left them. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint64_t peak_ns; /* when most was live so far */
    uint32_t level;   /* the coarsest sampling in the span was of one byte in 2^level */
    JSI_ARRAY(jsi_heap_site) sites;
} jsi_heap_record;

void jsi_write_heap(jsi_buffer *out, const jsi_heap_record *heap);

/* For the reader. `heap` keeps its memory from one record to the next. */
void jsi_read_heap(jsi_cursor *in, jsi_heap_record *heap);
