/* The slow halves of entering and leaving a call: changes between timed and untimed intervals, and chores. */
#include "sampler/calls/edges.h"
#include "sampler/calls/region_calls.h"
#include "sampler/calls/trace.h"
#include "sampler/core/process.h"
#include "sampler/system/probe.h"

#include <errno.h>

/* Returns the ticks that it counted. */
static uint64_t add_timing(jsi_timing *timing, uint64_t ticks, uint64_t long_ticks) {
    if (ticks > long_ticks) {
        if ((int64_t)ticks < 0) ticks = 0; /* the thread moved to a core whose counter is behind */
        JSI_ADD(timing->long_ticks, ticks);
        JSI_ADD(timing->long_count, 1);
    }
    if (ticks < JSI_LOAD(timing->least)) JSI_STORE(timing->least, ticks);
    JSI_ADD(timing->ticks, ticks);
    JSI_ADD(timing->count, 1);
    return ticks;
}

static void add_computing(const jsi_thread *thread, jsi_edge *edge, uint64_t ticks) {
    ticks = add_timing(&edge->compute, ticks, thread->long_ticks);
    if (ticks <= thread->long_ticks) {
        JSI_ADD(edge->short_squares, ticks * ticks);
        return;
    }
    double squares = edge->long_squares + (double)ticks * (double)ticks;
    __atomic_store(&edge->long_squares, &squares, __ATOMIC_RELAXED);
}

static void add_call(const jsi_thread *thread, jsi_edge *edge, uint64_t ticks) {
    jsi_add_region_call(jsi_locals.region_calls, edge->places[JSI_IN_CALL].site,
                        add_timing(&edge->call, ticks, thread->long_ticks));
}

static void end_timed_call(jsi_thread *thread, jsi_edge *edge, uint64_t now) {
    add_call(thread, edge, now - thread->stamp);
    if (thread->compute_ticks != JSI_NOT_TIMED) add_computing(thread, edge, thread->compute_ticks);
    JSI_STORE(thread->stamp, now);
}

void jsi_time_unusual_call(jsi_thread *thread, jsi_edge *edge, uint64_t cycles) {
    if (thread->stamp) end_timed_call(thread, edge, jsi_ticks_are_cycles ? cycles : jsi_now_ns());
}

static uint64_t take_ping(jsi_thread *thread) { return JSI_LOAD(thread->ping) ? JSI_TAKE(thread->ping) : 0; }

/* Ends a run of untimed intervals. If the last of them went on long after a ping, it was nearly all of the run,
 * and its length is returned. Otherwise the helper shares the run's time out. */
static uint64_t end_untimed_run(jsi_thread *thread, jsi_timing *last, uint64_t now) {
    uint64_t ping = take_ping(thread), length = jsi_minus_or_zero(now, thread->untimed_since);
    JSI_ADD(thread->untimed_runs, 1);
    if (ping && jsi_minus_or_zero(now, ping) > thread->long_ticks && length > thread->long_ticks) {
        JSI_ADD(last->pinged, 1);
        return length;
    }
    JSI_ADD(thread->untimed_ticks, length);
    return JSI_NOT_TIMED;
}

/* Random, so that timing cannot fall into step with a pattern in the program. */
static uint64_t draw_skip(jsi_thread *thread, uint32_t stride) {
    thread->random ^= thread->random << 13;
    thread->random ^= thread->random >> 7;
    thread->random ^= thread->random << 17;
    return (thread->random >> 32) * (2 * (uint64_t)stride + 1) >> 32;
}

/* Probes fall on round counts, so that ranks in step make them in the same step, and hold each other up only once. */
static void probe_if_due(jsi_thread *thread, jsi_edge *edge) {
    bool due = edge->count >= edge->probe_at && edge->count < JSI_ACQUIRE(edge->probe_until);
    if (due) edge->probe_at = (edge->count | (JSI_LOAD(edge->probe_every) - 1)) + 1;
    if (JSI_TAKE(thread->probe_wanted) || due) jsi_probe_run();
}

/* A new, tight loop of polls is not timed whole until the helper's next epoch. */
static void thin_new_polls(jsi_edge *edge) {
    const uint32_t first_stride = 256;
    if (!edge->polls_again || edge->count < JSI_MAX_TIMED_POLLS || JSI_LOAD(edge->stride)) return;
    if ((double)edge->compute.ticks * jsi_ns_per_tick() > (double)edge->compute.count * JSI_IDLE_GAP_NS) return;
    JSI_STORE(edge->stride, first_stride);
}

/* Returns the time afterwards, so that the chores count as neither computing nor call. */
static uint64_t do_chores(jsi_thread *thread, jsi_edge *edge, uint64_t began) {
    int saved_errno = errno;
    probe_if_due(thread, edge);
    if (edge->count >= edge->check_at && edge != &thread->spill && jsi_names_lock_for_program()) {
        /* Not a whole multiple, or the checks would always meet the same one of several callers that take turns. */
        edge->check_at = 3 * edge->count + 1 + draw_skip(thread, 1);
        jsi_check_site(edge->places[JSI_IN_CALL].site, jsi_frames_of_call(thread, edge->return_address));
        jsi_names_unlock();
        thin_new_polls(edge);
    }
    bool probes = JSI_MAX(edge->count, edge->probe_at) < JSI_LOAD(edge->probe_until);
    JSI_STORE(edge->chores_at, probes ? JSI_MIN(edge->check_at, edge->probe_at) : edge->check_at);
    errno = saved_errno;
    uint64_t now = jsi_ticks();
    JSI_ADD(thread->tool_ticks, jsi_minus_or_zero(now, began));
    return now;
}

static void ask_for_pings(jsi_thread *thread) {
    int saved_errno = errno;
    JSI_STORE(thread->wants_pings, true);
    jsi_ring_helper();
    errno = saved_errno;
}

void jsi_enter_slowly(jsi_thread *thread, jsi_edge *edge) {
    if (JSI_UNLIKELY(jsi_is_unmeasured(edge))) return;
    uint64_t now = jsi_ticks(), compute = now - thread->stamp;
    if (thread->stamp)
        take_ping(thread);
    else
        compute = end_untimed_run(thread, &edge->compute, now);
    if (JSI_LOAD(thread->probe_wanted) || edge->count >= JSI_LOAD(edge->chores_at)) now = do_chores(thread, edge, now);

    uint32_t stride = JSI_LOAD(edge->stride);
    bool due = !stride || edge->count >= JSI_LOAD(edge->untimed_until);
    bool traced = JSI_LOAD(thread->tracing) && !edge->polls_again;
    if (due) JSI_STORE(edge->untimed_until, edge->count + 1 + draw_skip(thread, stride));
    JSI_STORE(edge->timed_until, stride || !jsi_ticks_are_cycles ? 0 : JSI_LOAD(edge->chores_at));
    if (due || traced || (compute != JSI_NOT_TIMED && compute > thread->long_ticks)) {
        thread->compute_ticks = compute;
        JSI_STORE(thread->stamp, now);
    } else {
        if (compute != JSI_NOT_TIMED) add_computing(thread, edge, compute);
        JSI_STORE(thread->untimed_since, now);
        JSI_STORE(thread->stamp, 0);
        if (JSI_UNLIKELY(!JSI_LOAD(thread->wants_pings))) ask_for_pings(thread);
    }
    if (traced) jsi_trace_entry(thread, edge, compute);
    if (edge == &thread->spill) JSI_STORE(thread->ping, now); /* so that it also leaves slowly */
}

static void pass_on_spill(jsi_edge *edge, uint64_t bytes) {
    jsi_spill *spill = &jsi_spills()[edge->function];
    JSI_SHARED_ADD(spill->bytes, bytes);
    JSI_SHARED_ADD(spill->call_ticks, edge->call.ticks);
    JSI_SHARED_ADD(spill->compute_ticks, edge->compute.ticks);
    JSI_SHARED_ADD(spill->count, 1);
    JSI_ADD(edge->thread->spilled_ticks, edge->call.ticks);
    edge->call.ticks = edge->compute.ticks = 0;
}

void jsi_leave_slowly(jsi_thread *thread, jsi_edge *edge, uint64_t bytes, jsi_tracing tracing, bool failed_poll) {
    if (JSI_UNLIKELY(jsi_is_unmeasured(edge))) {
        if (tracing) jsi_trace_nothing(thread);
        return;
    }
    uint64_t now = jsi_ticks(), began = thread->stamp;
    if (began) {
        end_timed_call(thread, edge, now);
    } else {
        uint64_t length = end_untimed_run(thread, &edge->call, now);
        began = length == JSI_NOT_TIMED ? now : now - length;
        if (length != JSI_NOT_TIMED) add_call(thread, edge, length);
        JSI_STORE(thread->stamp, now);
    }
    if (edge == &thread->spill) pass_on_spill(edge, bytes);
    if (tracing) jsi_trace_event(thread, edge, tracing, began, failed_poll);
}
