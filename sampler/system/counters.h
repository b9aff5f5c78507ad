/* The counters of --events: for the whole process in each epoch, and for one thread between two traced calls. */
#pragma once

#include "format/records.h"
#include "sampler/system/perf_event.h"

/* Reads the events that jsirun looked up. Call it before the helper starts. */
void jsi_counters_configure(const char *events);
JSI_EXPORT size_t jsi_counter_count(void);
const char *jsi_counter_name(size_t counter);

/* For the helper. */
void jsi_counters_open(void);
void jsi_counters_read(jsi_epoch *epoch);
void jsi_counters_close(void);

/* A zeroed one is ready. Its descriptors are in the program's table, so each is identified before it is used. */
typedef struct {
    const void *started_at; /* for the caller; stopping clears it */
    uint64_t count_then;
    enum { JSI_COUNTERS_CLOSED, JSI_COUNTERS_OPEN, JSI_COUNTERS_FAILED } state;
    struct {
        int file;
        uint64_t id;
        jsi_perf_reading last;
    } terms[JSI_MAX_COUNTERS][JSI_MAX_TERMS];
} jsi_thread_counters;

/* For the thread itself. */
JSI_EXPORT bool jsi_thread_counters_start(jsi_thread_counters *counters);
JSI_EXPORT bool jsi_thread_counters_stop(jsi_thread_counters *counters, uint64_t values[JSI_MAX_COUNTERS]);
JSI_EXPORT void jsi_thread_counters_close(jsi_thread_counters *counters);
