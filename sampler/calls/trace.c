#include "sampler/calls/trace.h"

#include "sampler/calls/edges.h"
#include "sampler/process.h"
#include "sampler/system/counters.h"

#include <errno.h>

enum {
    /* The first threads get rings of the largest size, and later ones share what is left of the total. */
    LARGEST_RING = 8192,
    SMALLEST_RING = 256,
    ALL_RINGS = 32768,
    COUNTERS_PER_SLOT = 3,
};
/* A helper that takes longer is stuck, and the job must not be. */
#define LONGEST_WAIT_NS (2 * JSI_S)

typedef enum { SLOT_EVENT = JSI_DIRECTIONS, SLOT_COUNTERS } slot_kind;

/* A call's messages come before its event. Each member starts with the kind, which for a message is its direction. */
typedef union {
    uint32_t kind;
    jsi_message message;
    struct {
        uint32_t kind, site, path;
        bool failed_poll;
        uint64_t began, ended;
    } event;
    struct {
        uint32_t kind;
        uint16_t first, edge;
        uint64_t values[COUNTERS_PER_SLOT]; /* the ticks of computing, then the counters */
    } counters;
} slot;

typedef struct jsi_trace {
    slot *slots;
    uint32_t size, written, published, rung_at;
    uint32_t messages; /* of the call in progress */
    uint64_t events_left, lost, exhausted_at, slow_ticks;
    bool overflowed, gave_up;
    jsi_thread_counters counters;
    _Alignas(64) uint32_t drained;
} jsi_trace;

static jsi_tracing present_tracing;
static uint64_t present_allowance;
static uint32_t slots_given;

void jsi_trace_thread_begins(jsi_thread *thread) {
    if (!thread->trace) {
        jsi_trace *trace = aligned_alloc(_Alignof(jsi_trace), sizeof *trace);
        if (!trace) return;
        *trace = (jsi_trace){.size = LARGEST_RING};
        while (trace->size > SMALLEST_RING && trace->size > jsi_minus_or_zero(ALL_RINGS, slots_given) / 4)
            trace->size /= 2;
        slots_given += trace->size;
        trace->slots = malloc(trace->size * sizeof *trace->slots);
        if (trace->slots)
            JSI_RELEASE(thread->trace, trace);
        else
            free(trace);
    }
    if (!thread->trace) return;
    JSI_STORE(thread->trace->events_left, present_allowance);
    JSI_STORE(thread->tracing, present_tracing);
}

void jsi_trace_thread_ends(jsi_thread *thread) {
    if (thread->trace) jsi_thread_counters_close(&thread->trace->counters);
}

static void switch_threads(jsi_tracing tracing, uint64_t most_events) {
    present_tracing = tracing;
    JSI_STORE(present_allowance, most_events);
    JSI_EACH_THREAD(thread) {
        if (!thread->trace) continue;
        if (tracing) JSI_STORE(thread->trace->events_left, most_events);
        JSI_STORE(thread->tracing, tracing);
    }
}

void jsi_trace_switch(jsi_tracing tracing, uint64_t most_events) {
    jsi_names_lock();
    switch_threads(tracing, most_events);
    jsi_names_unlock();
}

void jsi_trace_abandon(void) { switch_threads(JSI_TRACE_NOTHING, 0); }

static bool wait_for_room(jsi_trace *trace) {
    /* A call with more messages than the ring holds would wait for itself. */
    if (JSI_LOAD(present_allowance) != UINT64_MAX || trace->gave_up || trace->written - trace->published >= trace->size)
        return false;
    int saved_errno = errno;
    uint64_t deadline_ns = jsi_now_ns() + LONGEST_WAIT_NS;
    uint32_t full_at = trace->written - trace->size;
    jsi_ring_helper();
    while (JSI_ACQUIRE(trace->drained) == full_at && !(trace->gave_up = jsi_now_ns() >= deadline_ns))
        jsi_wait_while(&trace->drained, full_at, deadline_ns);
    errno = saved_errno;
    return !trace->gave_up;
}

static slot *next_slot(jsi_trace *trace) {
    if (JSI_UNLIKELY(trace->written - JSI_ACQUIRE(trace->drained) >= trace->size) && !wait_for_room(trace)) {
        trace->overflowed = true;
        return NULL;
    }
    return &trace->slots[trace->written++ & (trace->size - 1)];
}

/* False if the slots since the last time did not all fit, and were dropped. */
static bool publish(jsi_trace *trace) {
    if (JSI_UNLIKELY(trace->overflowed)) {
        trace->written = trace->published;
        return trace->overflowed = false;
    }
    JSI_RELEASE(trace->published, trace->written);
    if (JSI_UNLIKELY(trace->written - trace->rung_at >= trace->size / 2)) {
        int saved_errno = errno;
        trace->rung_at = trace->written;
        trace->gave_up = false;
        jsi_ring_helper();
        errno = saved_errno;
    }
    return true;
}

void jsi_trace_message(jsi_thread *thread, const jsi_message *message) {
    slot *next = next_slot(thread->trace);
    if (next) next->message = *message;
    thread->trace->messages++;
}

/* Leaves the time since the thread's stamp out of the program's figures. */
static void charge_slow_work(jsi_thread *thread, int saved_errno) {
    uint64_t now = jsi_ticks();
    JSI_SHARED_ADD(thread->trace->slow_ticks, jsi_minus_or_zero(now, thread->stamp));
    JSI_STORE(thread->stamp, now);
    errno = saved_errno;
}

void jsi_trace_entry(jsi_thread *thread, const jsi_edge *edge, uint64_t compute_ticks) {
    jsi_trace *trace = thread->trace;
    if (JSI_LIKELY(!trace->counters.started_at) || edge == &thread->spill) return;
    int saved_errno = errno;
    uint64_t values[1 + JSI_MOST_COUNTERS + COUNTERS_PER_SLOT] = {compute_ticks};
    /* Other calls may have come between, outside any window. */
    bool same_stretch =
        trace->counters.started_at == thread->place && trace->counters.count_then == jsi_edge_of(thread->place)->count;
    if (jsi_thread_counters_stop(&trace->counters, values + 1) && same_stretch && compute_ticks != JSI_NOT_TIMED) {
        for (size_t first = 0; first <= jsi_counter_count(); first += COUNTERS_PER_SLOT) {
            slot *next = next_slot(trace);
            if (!next) break;
            next->kind = SLOT_COUNTERS;
            next->counters.first = (uint16_t)first;
            next->counters.edge = (uint16_t)(edge - jsi_edge_at(0));
            memcpy(next->counters.values, values + first, sizeof next->counters.values);
        }
        publish(trace);
    }
    charge_slow_work(thread, saved_errno);
}

/* Unwinds for --backtrace and starts the counters for --events. Returns the call's path. */
static uint32_t do_slow_work(jsi_thread *thread, const jsi_edge *edge, bool failed_poll) {
    int saved_errno = errno;
    uint32_t path = JSI_PATH_WHOLE;
    if (jsi_self.settings.backtrace) {
        jsi_names_lock();
        path = jsi_name_path(jsi_frames_of_call(thread, edge->return_address));
        jsi_names_unlock();
    }
    jsi_thread_counters *counters = &thread->trace->counters;
    if (jsi_thread_counters_start(counters)) {
        counters->started_at = &edge->places[failed_poll ? JSI_AFTER_FAILED_POLL : JSI_AFTER_CALL];
        counters->count_then = edge->count + 1;
        JSI_STORE(thread->summons, thread->stamp); /* so that the next call takes the slow path, which reads them */
    }
    charge_slow_work(thread, saved_errno);
    return path;
}

void jsi_trace_event(jsi_thread *thread, const jsi_edge *edge, jsi_tracing tracing, uint64_t began, bool failed_poll) {
    jsi_trace *trace = thread->trace;
    uint64_t ended = thread->stamp, left = JSI_LOAD(trace->events_left);
    bool wanted = tracing == JSI_TRACE_ALL || trace->messages;
    trace->messages = 0;
    if (wanted) {
        bool slow = tracing == JSI_TRACE_ALL && (jsi_self.settings.backtrace || jsi_self.settings.events[0]);
        uint32_t path = JSI_UNLIKELY(slow) ? do_slow_work(thread, edge, failed_poll) : JSI_PATH_WHOLE;
        slot *next = next_slot(trace);
        if (next)
            next->event = (__typeof__(next->event)){SLOT_EVENT, edge->places[0].site, path, failed_poll, began, ended};
        if (!publish(trace)) JSI_SHARED_ADD(trace->lost, 1);
    }
    /* A call that is left out was still timed, so it too draws on the allowance. */
    if (left == UINT64_MAX) return;
    JSI_STORE(trace->events_left, jsi_minus_or_zero(left, 1));
    if (left > 1) return;
    JSI_STORE(trace->exhausted_at, ended);
    JSI_STORE(thread->tracing, JSI_TRACE_NOTHING);
}

static void add_counters(jsi_trace_extras *extras, const slot *from) {
    const jsi_edge *edge = jsi_edge_at(from->counters.edge);
    jsi_edge_counters *sum = NULL, fresh = {edge->from, edge->places[0].site, (uint32_t)jsi_counter_count(), 0, 0, {0}};
    JSI_EACH (known, extras->counters)
        if (known->from == fresh.from && known->site == fresh.site) sum = known;
    if (!sum && !JSI_TRY_PUSH(extras->counters, fresh)) return;
    if (!sum) sum = &extras->counters.items[extras->counters.count - 1];
    for (size_t i = 0, at = from->counters.first; i < COUNTERS_PER_SLOT && at <= fresh.counter_count; i++, at++) {
        if (at)
            sum->values[at - 1] += from->counters.values[i];
        else
            sum->compute_ns += (uint64_t)((double)from->counters.values[i] * jsi_ns_per_tick());
    }
    sum->passes += from->counters.first == 0;
}

bool jsi_trace_is_waiting(const jsi_thread *thread) {
    const jsi_trace *trace = JSI_ACQUIRE(thread->trace);
    return trace &&
           (JSI_ACQUIRE(trace->published) != trace->drained || JSI_LOAD(trace->lost) || JSI_LOAD(trace->exhausted_at));
}

bool jsi_trace_drain(jsi_thread *thread, uint64_t since_ns, size_t most, jsi_events *batch, jsi_trace_extras *extras) {
    jsi_trace *trace = thread->trace;
    uint32_t at = trace->drained, end = JSI_ACQUIRE(trace->published), first_message = (uint32_t)batch->messages.count;
    bool filled = false, whole = true;
    for (; at != end && !filled; at++) {
        const slot *next = &trace->slots[at & (trace->size - 1)];
        if (next->kind == SLOT_COUNTERS)
            add_counters(extras, next);
        else if (next->kind != SLOT_EVENT)
            whole &= JSI_TRY_PUSH(batch->messages, next->message);
        if (next->kind != SLOT_EVENT) continue;
        jsi_event event = {.begin_ns = jsi_time_of_ticks(next->event.began),
                           .end_ns = jsi_time_of_ticks(next->event.ended),
                           .site = next->event.site,
                           .path = next->event.path,
                           .failed_poll = next->event.failed_poll,
                           .first_message = first_message,
                           .message_count = (uint32_t)batch->messages.count - first_message};
        if (event.end_ns < since_ns || !whole || !JSI_TRY_PUSH(batch->events, event)) {
            extras->lost_events += event.end_ns >= since_ns;
            batch->messages.count = first_message;
        }
        first_message = (uint32_t)batch->messages.count;
        whole = true;
        filled = batch->events.count >= most || batch->messages.count >= most;
    }
    JSI_RELEASE(trace->drained, at);
    if (JSI_LOAD(present_allowance) == UINT64_MAX) jsi_wake_all(&trace->drained);
    extras->lost_events += JSI_TAKE(trace->lost);
    extras->slow_ticks += JSI_TAKE(trace->slow_ticks);
    uint64_t exhausted_at = JSI_TAKE(trace->exhausted_at);
    if (exhausted_at && (!extras->exhausted_at || exhausted_at < extras->exhausted_at))
        extras->exhausted_at = exhausted_at;
    return filled;
}
