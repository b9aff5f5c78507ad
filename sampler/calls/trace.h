/* Carries events from the program's threads to the helper, through a ring for each thread. */
#pragma once

#include "format/event_writer.h"
#include "sampler/calls/calls.h"

/* ---- On the program's threads ---- */

/* The first needs the names' lock. */
void jsi_trace_thread_begins(jsi_thread *thread);
void jsi_trace_thread_ends(jsi_thread *thread);

void jsi_trace_entry(jsi_thread *thread, const jsi_edge *edge, uint64_t compute_ticks);
/* The call ended at the thread's stamp. */
void jsi_trace_event(jsi_thread *thread, const jsi_edge *edge, jsi_tracing tracing, uint64_t began, bool failed_poll);

/* Drops the messages of a call that is not measured. */
void jsi_trace_nothing(jsi_thread *thread);

/* ---- On the helper ---- */

/* Each thread traces at most `most_events` from now on. With UINT64_MAX a thread whose ring is full waits for the
 * helper, and otherwise it drops the event. */
void jsi_trace_switch(jsi_tracing tracing, uint64_t most_events);

/* In the child of a fork, where there is no helper. */
void jsi_trace_abandon(void);

typedef struct {
    uint64_t lost_events;
    uint64_t exhausted_at; /* ticks at which a thread ran out of its allowance, or 0 */
    uint64_t slow_ticks;   /* spent on unwinding and reading counters for events */
    JSI_ARRAY(jsi_edge_counters) counters;
    JSI_ARRAY(jsi_message) wrapped; /* room for those of a call that lie around the end of a ring */
} jsi_trace_extras;

/* Moves a thread's events that ended at `since_ns` or later into `batch`, until that holds `most` events or twice as
 * many messages. True if it stopped for that reason. */
bool jsi_trace_drain(jsi_thread *thread, uint64_t since_ns, size_t most, jsi_event_writer *batch,
                     jsi_trace_extras *extras);

/* Whether the thread has anything to drain. */
bool jsi_trace_is_waiting(const jsi_thread *thread);
