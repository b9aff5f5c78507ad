/* Events as the kernel counts them. jsirun asks PAPI what a name means and hands that on as text, so that PAPI, with
 * its signals and its global state, is never loaded into the job. */
#pragma once

#include "base/bytes.h"

#include <linux/perf_event.h>
#include <sys/types.h>

enum { JSI_MAX_TERMS = 8 };

typedef struct {
    double weight;
    uint32_t type;
    uint64_t config, config1, config2;
    bool user_only, kernel_only;
} jsi_event_term;

/* A weighted sum of kernel events. One with no terms cannot be counted here. */
typedef struct {
    char name[128];
    jsi_event_term terms[JSI_MAX_TERMS];
    size_t term_count;
} jsi_perf_event;

/* Appends one line, with no NUL. */
void jsi_perf_event_write(jsi_buffer *out, const jsi_perf_event *event);
/* Reads a line and moves past it. A hardware event that was looked up on another model of CPU gets no terms. */
bool jsi_perf_event_read(const char **text, jsi_perf_event *event);

void jsi_perf_event_describe(const jsi_event_term *term, struct perf_event_attr *attributes);

/* For a thread of this process. Where the kernel's share is forbidden it is left out, which `attributes` then shows.
 * Returns -1 on failure. */
int jsi_perf_event_open(struct perf_event_attr *attributes, pid_t thread);

#define JSI_PERF_READING (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What `read` gives with that format. With more events than counters, the kernel lets them take turns. */
typedef struct {
    uint64_t value, enabled_ns, running_ns;
} jsi_perf_reading;

/* The count between two readings that may be closer than one turn. It is scaled by the event's share of all turns so
 * far, which makes a sum of many right. */
static inline double jsi_scaled_count(const jsi_perf_reading *before, const jsi_perf_reading *after) {
    return (double)(after->value - before->value) * (double)after->enabled_ns / (double)JSI_MAX(after->running_ns, 1);
}
