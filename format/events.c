#include "format/events.h"

#include "format/numbers.h"

void jsi_event_codec_free(jsi_event_codec *codec) {
    free(codec->calls.items);
    free(codec->messages.items);
    *codec = (jsi_event_codec){0};
}

static jsi_message read_message(jsi_cursor *in, uint32_t rank) {
    jsi_message message = {.direction = (jsi_direction)jsi_get_at_most(in, JSI_DIRECTIONS - 1)};
    message.peer = jsi_get_rank(in, rank);
    message.tag = (int32_t)jsi_get_signed(in);
    message.communicator = jsi_get_varint(in);
    message.bytes = jsi_get_varint(in);
    return message;
}

static bool read_spellings(jsi_event_codec *codec, jsi_cursor in, uint32_t rank) {
    codec->calls.count = codec->messages.count = 0;
    while (jsi_cursor_left(&in)) {
        uint64_t site = jsi_get_at_most(&in, 2 * JSI_MAX_SITES - 1);
        jsi_event call = {.site = (uint32_t)(site >> 1), .failed_poll = site & 1, .path = jsi_get_u32(&in)};
        call.first_message = (uint32_t)codec->messages.count;
        call.message_count = (uint32_t)jsi_get_at_most(&in, jsi_cursor_left(&in));
        for (uint32_t i = 0; i < call.message_count && !in.failed; i++)
            if (!JSI_TRY_PUSH(codec->messages, read_message(&in, rank))) return false;
        if (!JSI_TRY_PUSH(codec->calls, call)) return false;
    }
    return !in.failed;
}

static bool follow_steps(const jsi_event_codec *codec, jsi_cursor in, jsi_event *events, size_t count) {
    size_t at = 0;
    while (jsi_cursor_left(&in)) {
        uint64_t step = jsi_get_varint(&in), distance = step / 2 + 1;
        if (step % 2 == 0) {
            if (step / 2 >= codec->calls.count || at == count) return false;
            events[at++] = codec->calls.items[step / 2];
            continue;
        }
        if (distance > at) return false;
        for (uint64_t left = jsi_get_at_most(&in, count - at); left; left--, at++) events[at] = events[at - distance];
    }
    return !in.failed && at == count;
}

/* Gives each event messages of its own. */
static void read_numbers(const jsi_event_codec *codec, jsi_cursor *in, jsi_events *batch) {
    uint32_t latest[JSI_NUMBER_SLOTS] = {0}, run = jsi_get_u32(in);
    JSI_EACH (event, batch->events) {
        size_t first = batch->messages.count;
        if (first + event->message_count > JSI_MAX_BATCH_MESSAGES ||
            !JSI_RESERVE(batch->messages, first + event->message_count)) {
            batch->events.count = jsi_cursor_fail(in);
            return;
        }
        for (uint32_t i = 0; i < event->message_count; i++) {
            jsi_message message = codec->messages.items[event->first_message + i];
            message.number = latest[jsi_number_slot(&message)] += run ? 1 : (uint32_t)jsi_get_signed(in);
            run = run ? run - 1 : jsi_get_u32(in);
            batch->messages.items[batch->messages.count++] = message;
        }
        event->first_message = (uint32_t)first;
    }
}

void jsi_read_event_batch(jsi_event_codec *codec, jsi_cursor *in, jsi_events *batch, uint32_t rank) {
    batch->events.count = batch->messages.count = 0;
    batch->thread = jsi_get_u32(in);
    size_t count = jsi_get_at_most(in, JSI_MIN(JSI_MAX_BATCH_EVENTS, jsi_cursor_left(in) / 2));
    jsi_cursor spellings = jsi_get_block(in), steps = jsi_get_block(in);
    if (!JSI_RESERVE(batch->events, count) || !read_spellings(codec, spellings, rank) ||
        !follow_steps(codec, steps, batch->events.items, count)) {
        jsi_cursor_fail(in);
        return;
    }
    batch->events.count = count;
    uint64_t clock_ns = 0;
    JSI_EACH (event, batch->events) {
        event->begin_ns = clock_ns + jsi_get_time(in, JSI_EVENT_UNIT_NS);
        event->end_ns = clock_ns = event->begin_ns + jsi_get_time(in, JSI_EVENT_UNIT_NS);
        if (clock_ns > JSI_LONGEST_NS) clock_ns = jsi_cursor_fail(in);
    }
    read_numbers(codec, in, batch);
}
