/* What --memory sampled, by the line of the program that asked for it. */
#pragma once

#include "aggregate/symbols/symbols.h"

/* An estimate and its 95% interval. */
typedef struct {
    double bytes, low_bytes, high_bytes;
} jsi_byte_range;

typedef struct {
    jsi_byte_range allocated, live_at_peak, live_at_end;
} jsi_heap_amounts;

typedef struct {
    const jsi_frame *frame;
    const char *through; /* the library function that it called, if that was not the allocator */
    JSI_ARRAY(const char *) callers;
    int64_t blocks;
    jsi_heap_amounts amounts;
} jsi_allocation_site;

typedef struct {
    bool recorded;
    jsi_heap_amounts totals;
    int64_t sample_bytes;
    JSI_ARRAY(jsi_allocation_site) sites;
} jsi_allocations;

jsi_allocations jsi_find_allocations(const jsi_job *job);
