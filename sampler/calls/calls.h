/* The fast path: counts and times a call on the program's thread, with no lock, allocation or system call. The thread
 * only ever adds to its own edges, and the helper takes differences. docs/recorder.md explains the timing. */
#pragma once

#include "base/clock.h"
#include "sampler/calls/ring.h"

typedef struct jsi_edge jsi_edge;
typedef struct jsi_thread jsi_thread;

typedef enum { JSI_AFTER_CALL, JSI_AFTER_FAILED_POLL, JSI_IN_CALL, JSI_PLACES } jsi_place_kind;

/* Where a thread is. Inside a call nothing is likely, so a nested call takes the slow path. */
typedef struct {
    jsi_edge *likely_next[2]; /* the last two that followed, the later first. The end of a loop has two */
    uint32_t site;
    jsi_place_kind kind;
} jsi_place;

/* The timed intervals of one half of an edge: its computing or its call. */
typedef struct {
    uint64_t count, ticks;
    uint64_t least; /* since the helper last looked */
    uint64_t long_count, long_ticks;
    uint64_t pinged; /* long ones that were noticed only because the helper came by */
} jsi_timing;

struct jsi_edge {
    uint64_t key;
    uint64_t count, bytes;
    uint64_t untimed_until; /* the count at which the next timed pass is due */
    uint64_t timed_until;   /* below this count every pass is timed, and there is nothing else to do */
    jsi_place places[JSI_PLACES];
    jsi_timing call, compute;
    uint64_t short_squares; /* of the computing; it may wrap around */
    double long_squares;
    uint64_t chores_at;          /* the count at which one of the next two is due */
    uint64_t check_at, probe_at; /* the site's path is checked; the core is probed */
    uint64_t probe_until;        /* this and the next are set by the helper */
    uint64_t probe_every;        /* a power of two */
    jsi_thread *thread;
    uintptr_t return_address, frame;
    uint32_t from;
    uint32_t stride; /* the mean number of passes between timed ones, set by the helper */
    uint16_t function;
    bool after_failed_poll, polls_again;
    bool waits; /* the helper last took the time before the call for a polling loop's */
};

typedef enum { JSI_TRACE_NOTHING, JSI_TRACE_PARTNERS, JSI_TRACE_ALL } jsi_tracing;

#define JSI_NOT_TIMED UINT64_MAX

struct jsi_thread {
    jsi_place *place;
    uint64_t stamp;         /* when the present interval began, or 0 if it is not timed */
    uint64_t ping;          /* when the helper asked the thread to read the clock, or 0 */
    uint64_t tracing;       /* a jsi_tracing, as wide as the two above, with which it is tested */
    uint64_t compute_ticks; /* before the call in progress, or JSI_NOT_TIMED */
    uint64_t long_ticks;    /* an interval above this is long */
    uint64_t short_cycles;  /* the same, or 0 where ticks are not cycles or calls are added to regions */

    jsi_ring ring;

    uint64_t untimed_since, untimed_ticks, untimed_runs, spilled_ticks, tool_ticks, random;
    bool probe_wanted, in_use;
    bool wants_pings; /* it leaves intervals untimed, and the helper has been told */
    uint32_t number;
    uint32_t id; /* the kernel's */
    uintptr_t stack_low, stack_high;
    jsi_place start;
    jsi_edge spill; /* stands in for the edge of a call that found no room */
    struct jsi_trace *trace;
    jsi_thread *next;
    _Alignas(64) char wrappers_state[];
};

typedef struct {
    jsi_thread *thread;
    uintptr_t hidden_caller;               /* the program's return address, behind a Fortran binding or another tool */
    uintptr_t return_address, frame;       /* of a call that a wrapper passes on to its general form */
    struct jsi_region_calls *region_calls; /* null until the thread enters a named region */
} jsi_thread_locals;

extern JSI_EXPORT __thread jsi_thread_locals jsi_locals __attribute__((tls_model("initial-exec")));

/* One call in progress. It lives in registers as long as only inline functions see it. */
typedef struct {
    jsi_thread *thread;
    jsi_edge *edge;
    uint64_t bytes;
    jsi_tracing tracing;
    bool failed_poll;
    bool lean; /* neither timed nor traced */
} jsi_call;

JSI_INLINE uint64_t jsi_call_key(unsigned function, uintptr_t return_address, uintptr_t frame) {
    const uint64_t odd_factor = 0x5bd1e995;
    return return_address + (frame + ((uint64_t)function << 21)) * odd_factor;
}

/* The slow halves of what follows. They keep errno. */
JSI_EXPORT jsi_edge *jsi_find_edge(unsigned function, uintptr_t return_address, uintptr_t frame);
JSI_EXPORT void jsi_enter_slowly(jsi_thread *thread, jsi_edge *edge);
JSI_EXPORT void jsi_leave_slowly(jsi_thread *thread, jsi_edge *edge, uint64_t bytes, jsi_tracing tracing,
                                 bool failed_poll);

/* `cycles` is a reading that was just taken. */
JSI_EXPORT void jsi_time_unusual_call(jsi_thread *thread, jsi_edge *edge, uint64_t cycles);

/* The program's return address. */
JSI_INLINE uintptr_t jsi_caller(uintptr_t return_address) {
    uintptr_t hidden_caller = jsi_locals.hidden_caller;
    if (JSI_LIKELY(!hidden_caller)) return return_address;
    jsi_locals.hidden_caller = 0;
    return hidden_caller;
}

/* Whether the call is a likely one. */
JSI_INLINE bool jsi_is_expected(jsi_call *call, unsigned function, uintptr_t return_address, uintptr_t frame) {
    jsi_thread *thread = jsi_locals.thread;
    uint64_t key = jsi_call_key(function, return_address, frame);
    *call = (jsi_call){.thread = thread, .edge = JSI_LOAD(thread->place->likely_next[0])};
    if (JSI_LIKELY(call->edge->key == key)) return true;
    call->edge = JSI_LOAD(thread->place->likely_next[1]);
    return call->edge->key == key;
}

/* The two quick ways into a call whose edge is known. Each does nothing if it returns false. `polls` is a constant. */
JSI_INLINE bool jsi_enter_lean(jsi_call *call, bool polls) {
    jsi_thread *thread = call->thread;
    jsi_edge *edge = call->edge;
    if (edge->count >= JSI_GLANCE(edge->untimed_until)) return false;
    if (JSI_UNLIKELY(JSI_LOAD(thread->ping) | (polls ? 0 : JSI_GLANCE(thread->tracing)) | thread->stamp)) return false;
    JSI_RELEASE(thread->place, &edge->places[JSI_IN_CALL]);
    return call->lean = true;
}

JSI_INLINE bool jsi_enter_timed(jsi_call *call) {
    jsi_thread *thread = call->thread;
    jsi_edge *edge = call->edge;
    if (JSI_UNLIKELY(edge->count >= JSI_GLANCE(edge->timed_until) || JSI_LOAD(thread->ping) || !thread->stamp))
        return false;
    uint64_t now = jsi_cycles(), stamp = thread->stamp;
    JSI_STORE(thread->stamp, now);
    thread->compute_ticks = now - stamp;
    JSI_RELEASE(thread->place, &edge->places[JSI_IN_CALL]);
    return true;
}

/* The general way in. False for a call made from inside another, which is not counted. */
JSI_INLINE bool jsi_enter(jsi_call *call, unsigned function, bool polls, uintptr_t return_address, uintptr_t frame) {
    if (!jsi_is_expected(call, function, return_address, frame)) {
        call->edge = jsi_find_edge(function, return_address, frame);
        if (!call->edge) return false;
        call->thread = call->edge->thread;
    }
    if (jsi_enter_lean(call, polls) || jsi_enter_timed(call)) return true;
    jsi_enter_slowly(call->thread, call->edge);
    JSI_RELEASE(call->thread->place, &call->edge->places[JSI_IN_CALL]);
    return true;
}

/* Call it when the real function has returned. A call is traced if it ends in a window. */
JSI_INLINE void jsi_returned(jsi_call *call) {
    if (!call->lean) call->tracing = JSI_LOAD(call->thread->tracing);
}

/* A lean poll that has found something in a window is traced after all. And where the computing after a polling loop
 * is timed on every pass, the thread pings itself to start the clock, which the loop has stopped. */
JSI_INLINE void jsi_poll_succeeded(jsi_call *call) {
    jsi_thread *thread = call->thread;
    call->tracing = JSI_LOAD(thread->tracing);
    if (!call->edge->polls_again || thread->stamp || JSI_LOAD(thread->ping)) return;
    if (!JSI_LOAD(call->edge->places[JSI_AFTER_CALL].likely_next[0]->stride)) JSI_STORE(thread->ping, jsi_ticks());
}

/* Whether to prepare for the call being traced. A window may open during one that tends to be long. */
JSI_INLINE bool jsi_may_be_traced(const jsi_call *call, bool polls) {
    if (call->lean) return polls && JSI_LOAD(call->thread->tracing);
    return JSI_LOAD(call->thread->tracing) || 2 * call->edge->call.long_ticks >= call->edge->call.ticks;
}

/* Of a loop of failed polls, only the first is traced. */
JSI_INLINE void jsi_poll_failed(jsi_call *call) {
    call->failed_poll = true;
    if (call->tracing && call->edge->polls_again) call->tracing = JSI_TRACE_NOTHING;
}

/* Ends the call and the computing before it, if they are timed. Usually both are short, and neither is a new least. */
JSI_INLINE void jsi_time_call(jsi_thread *thread, jsi_edge *edge) {
    uint64_t now = jsi_cycles(), call = now - thread->stamp, compute = thread->compute_ticks;
    if (JSI_UNLIKELY(call >= thread->short_cycles || compute >= thread->short_cycles ||
                     call < JSI_GLANCE(edge->call.least) || compute < JSI_GLANCE(edge->compute.least))) {
        jsi_time_unusual_call(thread, edge, now);
        return;
    }
    JSI_ADD(edge->call.ticks, call);
    JSI_ADD(edge->call.count, 1);
    JSI_ADD(edge->compute.ticks, compute);
    JSI_ADD(edge->compute.count, 1);
    JSI_ADD(edge->short_squares, compute * compute);
    JSI_STORE(thread->stamp, now);
}

JSI_INLINE void jsi_leave(jsi_call *call) {
    jsi_thread *thread = call->thread;
    jsi_edge *edge = call->edge;
    jsi_ring *ring = &thread->ring;
    uint64_t began = call->lean ? 0 : thread->stamp;
    bool plain_event =
        call->tracing == JSI_TRACE_ALL && began && !ring->needs_care && JSI_LOAD(ring->events_left) == UINT64_MAX;
    if (JSI_UNLIKELY(JSI_LOAD(thread->ping) || (call->tracing && !plain_event))) {
        jsi_leave_slowly(thread, edge, call->bytes, call->tracing, call->failed_poll);
    } else if (!call->lean) {
        jsi_time_call(thread, edge);
        if (call->tracing) {
            jsi_ring_add_event(ring, edge->places[0].site, JSI_PATH_WHOLE, call->failed_poll, began, thread->stamp);
            if (JSI_LIKELY(!ring->needs_care)) JSI_RELEASE(ring->published, ring->written);
        }
    }
    if (!__builtin_constant_p(call->bytes) || call->bytes) JSI_ADD(edge->bytes, call->bytes);
    JSI_ADD_LAST(edge->count, 1);
    JSI_RELEASE(thread->place, &edge->places[call->failed_poll ? JSI_AFTER_FAILED_POLL : JSI_AFTER_CALL]);
}

/* The place for a message of the call in progress. Only while `call->tracing`. */
JSI_INLINE jsi_message *jsi_trace_message(jsi_thread *thread) { return &jsi_ring_next(&thread->ring)->message; }
