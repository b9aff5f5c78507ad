#include "synthetic/calls.h"

#include "format/event_writer.h"
#include "selector/ranks.h"

/* Well within what a record may hold, messages included. */
enum { BATCH_EVENTS = JSI_MAX_BATCH_EVENTS / 4 };

typedef struct {
    const jsi_schedule *timeline;
    const jsi_window_record *window;
    uint32_t rank;
    unsigned sides;
    jsi_events batch;
    jsi_message pending[2 * JSI_SIDES];
    uint32_t pending_count;
    bool failed;
} tracer;

/* From the beginning of a step. */
typedef struct {
    double posting_ns, halo_done_ns, reducing_ns;
} moments;

unsigned jsi_selected_sides(const jsi_schedule *timeline, uint32_t rank, uint64_t interval) {
    unsigned sides = 0;
    for (unsigned side = 0; side < JSI_SIDES; side++)
        if (jsi_rank_is_selected(&timeline->settings, jsi_neighbour(timeline, rank, side), timeline->job->rank_count,
                                 interval))
            sides |= 1U << side;
    return sides;
}

/* A message's tag is the side to which it is sent, and each side has one message in a step. */
static void add_message(tracer *trace, jsi_direction direction, unsigned side, uint32_t step) {
    if (!(trace->sides >> side & 1)) return;
    bool outgoing = direction == JSI_SENT || direction == JSI_SEND_FINISHED;
    trace->pending[trace->pending_count++] = (jsi_message){direction,
                                                           (int32_t)jsi_neighbour(trace->timeline, trace->rank, side),
                                                           (int32_t)(outgoing ? side : side ^ 1),
                                                           step + 1,
                                                           JSI_WORLD_COMMUNICATOR,
                                                           trace->timeline->job->message_bytes};
}

/* Takes the pending messages. A call without any is not logged. */
static void add_call(tracer *trace, uint32_t site, double begin_ns, double end_ns) {
    jsi_event event = {(uint64_t)begin_ns, (uint64_t)end_ns, site,
                       .first_message = (uint32_t)trace->batch.messages.count, .message_count = trace->pending_count};
    trace->pending_count = 0;
    if (!event.message_count || event.end_ns < trace->window->begin_ns || event.end_ns >= trace->window->end_ns) return;
    for (uint32_t i = 0; i < event.message_count; i++)
        trace->failed |= !JSI_TRY_PUSH(trace->batch.messages, trace->pending[i]);
    trace->failed = trace->failed || !JSI_TRY_PUSH(trace->batch.events, event);
}

static void add_step(tracer *trace, const jsi_beat *beat, const moments *at, uint32_t in_beat) {
    uint32_t step = beat->first_step + in_beat;
    double begin_ns = (double)(beat->begin_ns + in_beat * beat->step_ns), now_ns = begin_ns + at->posting_ns;
    double post_ns = jsi_post_ns(trace->timeline->job);
    for (unsigned post = 0; post < 2 * JSI_SIDES; post++) {
        add_message(trace, post < JSI_SIDES ? JSI_POSTED : JSI_SENT, post % JSI_SIDES, step);
        add_call(trace, post < JSI_SIDES ? JSI_AT_RECEIVE : JSI_AT_SEND, now_ns, now_ns + post_ns);
        now_ns += post_ns;
    }
    for (unsigned post = 0; post < 2 * JSI_SIDES; post++)
        add_message(trace, post < JSI_SIDES ? JSI_RECEIVED : JSI_SEND_FINISHED, post % JSI_SIDES, step);
    add_call(trace, JSI_AT_WAIT, now_ns, begin_ns + at->halo_done_ns);
    if (trace->window->reason == JSI_WINDOW_PARTNER) return;
    trace->pending[trace->pending_count++] =
        (jsi_message){JSI_JOINED, JSI_NO_PEER, (int32_t)trace->rank, step + 1, JSI_WORLD_COMMUNICATOR, sizeof(double)};
    add_call(trace, JSI_AT_REDUCE, begin_ns + at->reducing_ns, begin_ns + (double)beat->step_ns);
}

/* The exchange lasts until the slowest neighbour has sent, which the summaries only approximate. */
static moments moments_in(const tracer *trace, size_t beat) {
    const jsi_schedule *timeline = trace->timeline;
    jsi_step_cost own = jsi_cost_in_beat(timeline, trace->rank, beat);
    double latest_ns = jsi_update_ns(&own);
    for (unsigned side = 0; side < JSI_SIDES; side++) {
        jsi_step_cost other = jsi_cost_in_beat(timeline, jsi_neighbour(timeline, trace->rank, side), beat);
        latest_ns = JSI_MAX(latest_ns, jsi_update_ns(&other));
    }
    moments at = {.posting_ns = jsi_update_ns(&own)};
    at.halo_done_ns = latest_ns + 2 * JSI_SIDES * jsi_post_ns(timeline->job) + 1e9 * timeline->job->transfer_s / 2;
    at.reducing_ns =
        fmin(at.halo_done_ns + own.outside_ns - at.posting_ns, (double)timeline->beats.items[beat].step_ns);
    return at;
}

static uint64_t write_batch(tracer *trace, jsi_buffer *out) {
    uint64_t count = trace->batch.events.count;
    if (count) jsi_write_events(out, &trace->batch, trace->rank);
    trace->batch.events.count = trace->batch.messages.count = 0;
    return count;
}

uint64_t jsi_write_calls(jsi_buffer *out, const jsi_schedule *timeline, uint32_t rank, const jsi_window_record *window,
                         unsigned sides) {
    tracer trace = {timeline, window, rank, .sides = window->reason == JSI_WINDOW_PARTNER ? sides : ~0U};
    uint64_t count = 0;
    for (size_t i = 0; i < timeline->beats.count && timeline->beats.items[i].begin_ns < window->end_ns; i++) {
        const jsi_beat *beat = &timeline->beats.items[i];
        if (jsi_beat_end_ns(beat) < window->begin_ns) continue;
        moments at = moments_in(&trace, i);
        for (uint32_t step = 0; step < beat->steps; step++) {
            add_step(&trace, beat, &at, step);
            if (trace.batch.events.count >= BATCH_EVENTS) count += write_batch(&trace, out);
        }
    }
    count += write_batch(&trace, out);
    out->failed |= trace.failed;
    free(trace.batch.events.items);
    free(trace.batch.messages.items);
    return count;
}
