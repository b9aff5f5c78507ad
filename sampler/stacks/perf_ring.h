/* Samples one thread with perf events. The kernel writes the samples to a ring, so the thread gets no signal. */
#pragma once

#include "sampler/stacks/source.h"
#include "sampler/system/perf_event.h"

enum { JSI_MIN_RING_BYTES = 16 << 10 };

typedef struct {
    int file;
    pid_t thread;
    struct perf_event_mmap_page *page;
    size_t size_bytes, capacity;
    uint64_t period_ns; /* 0 where samples come from a trigger */
    uint64_t running_ns;
    bool user_only;
} jsi_perf_ring;

/* Starts out stopped. `trigger` is null for a sample every `period` nanoseconds of CPU time. */
bool jsi_perf_ring_open(jsi_perf_ring *ring, pid_t thread, const jsi_event_term *trigger, uint64_t period,
                        size_t size_bytes);
void jsi_perf_ring_switch(const jsi_perf_ring *ring, bool on);

/* Returns how many samples were lost since the last time. */
uint64_t jsi_perf_ring_drain(jsi_perf_ring *ring, jsi_sample_sink *sink, void *context);
void jsi_perf_ring_close(jsi_perf_ring *ring);

/* What one sample costs the thread, found by sampling the caller for about a millisecond. 0 if that is not allowed. */
double jsi_perf_sample_cost_ns(void);
