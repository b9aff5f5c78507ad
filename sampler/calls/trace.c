#include "sampler/calls/trace.h"

#include "sampler/calls/edges.h"
#include "sampler/core/process.h"
#include "sampler/system/counters.h"

#include <errno.h>

enum {
    /* The first thread gets the largest ring, and later ones share what is left of the total. */
    LARGEST_RING = 8192,
    FIRST_RING_WITHOUT_BUDGET = 32768, /* waking the helper for each half of a ring is then a cost that shows */
    SMALLEST_RING = 128,
    ALL_RINGS = 12288,
    ALL_RINGS_WITHOUT_BUDGET = 1 << 17,
};
/* A helper that takes longer is stuck, and the job must not be. */
#define LONGEST_WAIT_NS (2 * JSI_S)

typedef struct jsi_trace {
    uint64_t lost, exhausted_at, slow_ticks;
    bool overflowed, gave_up;
    jsi_ring_slot dummy;
    jsi_thread_counters counters;
    _Alignas(64) uint32_t drained;
} jsi_trace;

static jsi_tracing present_tracing;
static uint64_t present_allowance;
static uint32_t slots_given;

static bool has_slow_work(void) { return jsi_self.settings.backtrace || jsi_self.settings.events[0]; }

static void give_ring(jsi_thread *thread) {
    bool unlimited = jsi_self.settings.budget == 0;
    uint32_t total = unlimited ? ALL_RINGS_WITHOUT_BUDGET : ALL_RINGS;
    uint32_t size = unlimited && !slots_given ? FIRST_RING_WITHOUT_BUDGET : LARGEST_RING;
    while (slots_given && size > SMALLEST_RING && size > jsi_minus_or_zero(total, slots_given) / 4) size /= 2;
    jsi_trace *trace = aligned_alloc(_Alignof(jsi_trace), sizeof *trace);
    thread->ring = (jsi_ring){.slots = malloc(size * sizeof(jsi_ring_slot)),
                              .mask = size - 1,
                              .plain_until = size / 2,
                              .needs_care = has_slow_work()};
    if (!trace || !thread->ring.slots) {
        free(trace);
        free(thread->ring.slots);
        return;
    }
    slots_given += size;
    *trace = (jsi_trace){0};
    JSI_RELEASE(thread->trace, trace);
}

void jsi_trace_thread_begins(jsi_thread *thread) {
    if (!thread->trace) give_ring(thread);
    if (!thread->trace) return;
    JSI_STORE(thread->ring.events_left, present_allowance);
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
        if (tracing) JSI_STORE(thread->ring.events_left, most_events);
        JSI_STORE(thread->tracing, tracing);
    }
}

void jsi_trace_switch(jsi_tracing tracing, uint64_t most_events) {
    jsi_names_lock();
    switch_threads(tracing, most_events);
    jsi_names_unlock();
}

void jsi_trace_abandon(void) { switch_threads(JSI_TRACE_NOTHING, 0); }

static void wait_for_room(const jsi_ring *ring, jsi_trace *trace) {
    /* A call with more messages than the ring holds would wait for itself. */
    if (JSI_LOAD(present_allowance) != UINT64_MAX || trace->gave_up || ring->written - ring->published > ring->mask)
        return;
    uint64_t deadline_ns = jsi_now_ns() + LONGEST_WAIT_NS;
    uint32_t full_at = ring->written - ring->mask - 1;
    while (JSI_ACQUIRE(trace->drained) == full_at && !(trace->gave_up = jsi_now_ns() >= deadline_ns))
        jsi_wait_while(&trace->drained, full_at, deadline_ns);
}

/* The helper is called when half of the ring is in use, which leaves it the other half's time to come. */
jsi_ring_slot *jsi_ring_make_room(jsi_ring *ring) {
    jsi_trace *trace = ((jsi_thread *)((char *)ring - offsetof(jsi_thread, ring)))->trace;
    uint32_t size = ring->mask + 1, used = ring->written - JSI_ACQUIRE(trace->drained);
    int saved_errno = errno;
    if (used >= size / 2) jsi_ring_helper();
    if (used == size) wait_for_room(ring, trace);
    errno = saved_errno;
    uint32_t drained = JSI_ACQUIRE(trace->drained);
    used = ring->written - drained;
    if (used == size) {
        trace->overflowed = ring->needs_care = true;
        return &trace->dummy;
    }
    trace->gave_up = false;
    ring->plain_until = drained + (used < size / 2 ? size / 2 : size);
    return &ring->slots[ring->written++ & ring->mask];
}

/* Drops the slots since the last time if they did not all fit. */
static void publish(jsi_thread *thread) {
    jsi_ring *ring = &thread->ring;
    if (JSI_UNLIKELY(thread->trace->overflowed)) {
        jsi_trace_nothing(thread);
        JSI_SHARED_ADD(thread->trace->lost, 1);
    }
    JSI_RELEASE(ring->published, ring->written);
}

void jsi_trace_nothing(jsi_thread *thread) {
    jsi_ring *ring = &thread->ring;
    ring->plain_until = ring->written = ring->published;
    ring->needs_care = has_slow_work();
    thread->trace->overflowed = false;
}

/* Leaves the time since the thread's stamp out of the program's metrics. */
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
    uint64_t values[1 + JSI_MAX_COUNTERS + JSI_COUNTERS_PER_SLOT] = {compute_ticks};
    /* Other calls may have come between, outside any window. */
    bool same_interval =
        trace->counters.started_at == thread->place && trace->counters.count_then == jsi_edge_of(thread->place)->count;
    if (jsi_thread_counters_stop(&trace->counters, values + 1) && same_interval && compute_ticks != JSI_NOT_TIMED) {
        for (size_t first = 0; first <= jsi_counter_count(); first += JSI_COUNTERS_PER_SLOT) {
            jsi_ring_slot *next = jsi_ring_next(&thread->ring);
            next->kind = JSI_SLOT_COUNTERS;
            next->counters.first = (uint16_t)first;
            next->counters.edge = (uint16_t)(edge - jsi_edge_at(0));
            memcpy(next->counters.values, values + first, sizeof next->counters.values);
        }
        publish(thread);
    }
    charge_slow_work(thread, saved_errno);
}

/* Unwinds for --backtrace and starts the counters for --events. Returns the call's path. */
static uint32_t do_slow_work(jsi_thread *thread, const jsi_edge *edge, bool failed_poll) {
    int saved_errno = errno;
    uint32_t path = JSI_PATH_WHOLE;
    if (jsi_self.settings.backtrace && jsi_names_lock_for_program()) {
        path = jsi_name_path(jsi_frames_of_call(thread, edge->return_address));
        jsi_names_unlock();
    }
    jsi_thread_counters *counters = &thread->trace->counters;
    if (jsi_thread_counters_start(counters)) {
        counters->started_at = &edge->places[failed_poll ? JSI_AFTER_FAILED_POLL : JSI_AFTER_CALL];
        counters->count_then = edge->count + 1;
        JSI_STORE(thread->ping, thread->stamp); /* so that the next call takes the slow path, which reads them */
    }
    charge_slow_work(thread, saved_errno);
    return path;
}

void jsi_trace_event(jsi_thread *thread, const jsi_edge *edge, jsi_tracing tracing, uint64_t began, bool failed_poll) {
    jsi_ring *ring = &thread->ring;
    uint64_t ended = thread->stamp, left = JSI_LOAD(ring->events_left);
    if (tracing == JSI_TRACE_ALL || ring->written != ring->published || thread->trace->overflowed) {
        bool slow = tracing == JSI_TRACE_ALL && has_slow_work();
        uint32_t path = JSI_UNLIKELY(slow) ? do_slow_work(thread, edge, failed_poll) : JSI_PATH_WHOLE;
        jsi_ring_add_event(ring, edge->places[0].site, path, failed_poll, began, ended);
        publish(thread);
    }
    /* A call that is left out was still timed, so it too draws on the allowance. */
    if (left == UINT64_MAX) return;
    JSI_STORE(ring->events_left, jsi_minus_or_zero(left, 1));
    if (left > 1) return;
    JSI_STORE(thread->trace->exhausted_at, ended);
    JSI_STORE(thread->tracing, JSI_TRACE_NOTHING);
}

static void add_counters(jsi_trace_extras *extras, const jsi_ring_slot *from) {
    const jsi_edge *edge = jsi_edge_at(from->counters.edge);
    jsi_edge_counters *sum = NULL, fresh = {edge->from, edge->places[0].site, (uint32_t)jsi_counter_count(), 0, 0, {0}};
    JSI_EACH (known, extras->counters)
        if (known->from == fresh.from && known->site == fresh.site) sum = known;
    if (!sum && !JSI_TRY_PUSH(extras->counters, fresh)) return;
    if (!sum) sum = &extras->counters.items[extras->counters.count - 1];
    for (size_t i = 0, at = from->counters.first; i < JSI_COUNTERS_PER_SLOT && at <= fresh.counter_count; i++, at++) {
        if (at)
            sum->values[at - 1] += from->counters.values[i];
        else
            sum->compute_ns += (uint64_t)((double)from->counters.values[i] * jsi_ns_per_tick());
    }
    sum->passes += from->counters.first == 0;
}

bool jsi_trace_is_waiting(const jsi_thread *thread) {
    const jsi_trace *trace = JSI_ACQUIRE(thread->trace);
    return trace && (JSI_ACQUIRE(thread->ring.published) != trace->drained || JSI_LOAD(trace->lost) ||
                     JSI_LOAD(trace->exhausted_at));
}

/* Null when memory is short. */
static const jsi_message *unwrap(const jsi_ring *ring, uint32_t first, uint32_t count, jsi_trace_extras *extras) {
    if (!JSI_RESERVE(extras->wrapped, count)) return NULL;
    for (uint32_t i = 0; i < count; i++) extras->wrapped.items[i] = ring->slots[(first + i) & ring->mask].message;
    return extras->wrapped.items;
}

static bool is_filled(const jsi_event_writer *batch, size_t most) {
    return batch->count >= most || batch->message_count >= 2 * most;
}

/* Returns where it stopped. */
static __attribute__((noinline)) uint32_t encode_events(const jsi_ring *ring, uint32_t at, uint64_t since_ns,
                                                        size_t most, jsi_event_writer *batch,
                                                        jsi_trace_extras *extras) {
    _Static_assert(sizeof(jsi_ring_slot) == sizeof(jsi_message), "a call's slots are read as an array of messages");
    const jsi_tick_scale scale = jsi_tick_scale_now(JSI_EVENT_UNIT_NS);
    const int64_t since = since_ns ? (int64_t)(since_ns / JSI_EVENT_UNIT_NS) : INT64_MIN;
    const jsi_ring_slot *slots = ring->slots;
    const uint32_t published = JSI_ACQUIRE(ring->published), mask = ring->mask;
    for (; at != published && !is_filled(batch, most); at++) {
        uint32_t first = at;
        while (slots[at & mask].kind < JSI_SLOT_EVENT) at++;
        const jsi_ring_slot *last = &slots[at & mask];
        if (JSI_UNLIKELY(last->kind == JSI_SLOT_COUNTERS)) {
            add_counters(extras, last);
            continue;
        }
        jsi_event_head head = {last->event.site_and_failure, last->event.path, at - first};
        int64_t begin = jsi_scale_ticks(&scale, last->event.began), end = jsi_scale_ticks(&scale, last->event.ended);
        if (JSI_UNLIKELY(end < since)) continue;
        const jsi_message *messages = JSI_LIKELY((at & mask) >= head.message_count)
                                          ? &last[-(ptrdiff_t)head.message_count].message
                                          : unwrap(ring, first, head.message_count, extras);
        if (JSI_LIKELY(messages))
            jsi_add_event(batch, head, messages, begin, end);
        else
            extras->lost_events++;
    }
    return at;
}

bool jsi_trace_drain(jsi_thread *thread, uint64_t since_ns, size_t most, jsi_event_writer *batch,
                     jsi_trace_extras *extras) {
    jsi_trace *trace = thread->trace;
    uint32_t at = encode_events(&thread->ring, trace->drained, since_ns, most, batch, extras);
    bool filled = is_filled(batch, most);
    JSI_RELEASE(trace->drained, at);
    if (!filled && JSI_LOAD(present_allowance) == UINT64_MAX) jsi_wake_all(&trace->drained);
    extras->lost_events += JSI_TAKE(trace->lost);
    extras->slow_ticks += JSI_TAKE(trace->slow_ticks);
    uint64_t exhausted_at = JSI_TAKE(trace->exhausted_at);
    if (exhausted_at && (!extras->exhausted_at || exhausted_at < extras->exhausted_at))
        extras->exhausted_at = exhausted_at;
    return filled;
}
