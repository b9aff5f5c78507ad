#include "format/events.h"

#include "format/numbers.h"
#include "format/writer.h"

/* A repeat costs three numbers, so shorter ones are cheaper spelt out. */
enum { SHORTEST_REPEAT = 3 };

enum { RECENT_NUMBERS = 256 };

/* A message's number is stored as the step from the last one in the same slot, which is nearly always 1. */
static unsigned number_slot(const jsi_message *message) {
    uint32_t lane = jsi_lane(message->communicator, message->tag);
    return ((uint32_t)message->peer * 113 + lane * JSI_DIRECTIONS + message->direction) % RECENT_NUMBERS;
}

void jsi_event_codec_free(jsi_event_codec *codec) {
    jsi_map_free(&codec->by_hash);
    free(codec->symbols.items);
    free(codec->sequence.items);
    free(codec->calls.items);
    free(codec->messages.items);
    free(codec->spellings.items);
    free(codec->steps.items);
    *codec = (jsi_event_codec){0};
}

static void spell(jsi_buffer *out, const jsi_events *batch, const jsi_event *event, uint32_t rank) {
    jsi_put_varint(out, (uint64_t)event->site << 1 | event->failed_poll);
    jsi_put_varint(out, event->path);
    jsi_put_varint(out, event->message_count);
    for (uint32_t i = 0; i < event->message_count; i++) {
        const jsi_message *message = &batch->messages.items[event->first_message + i];
        jsi_put_varint(out, message->direction);
        jsi_put_signed(out, (int64_t)message->peer - rank);
        jsi_put_signed(out, message->tag);
        jsi_put_varint(out, message->communicator);
        jsi_put_varint(out, message->bytes);
    }
}

JSI_INLINE bool same_call(const jsi_events *batch, const jsi_event *a, const jsi_event *b) {
    if (a->site != b->site || a->path != b->path || a->failed_poll != b->failed_poll ||
        a->message_count != b->message_count)
        return false;
    for (uint32_t i = 0; i < a->message_count; i++) {
        const jsi_message *x = &batch->messages.items[a->first_message + i];
        const jsi_message *y = &batch->messages.items[b->first_message + i];
        if (x->direction != y->direction || x->peer != y->peer || x->tag != y->tag ||
            x->communicator != y->communicator || x->bytes != y->bytes)
            return false;
    }
    return true;
}

/* The symbol that spells an event, made if it is new. */
static uint32_t symbol_for(jsi_event_codec *codec, const jsi_events *batch, const jsi_event *event, uint32_t rank) {
    jsi_buffer *spellings = &codec->spellings;
    jsi_symbol made = {.start = (uint32_t)spellings->count};
    spell(spellings, batch, event, rank);
    if (spellings->failed) return 0;
    made.size = (uint32_t)spellings->count - made.start;
    uint64_t hash = jsi_hash_bytes(spellings->items + made.start, made.size, 0);
    uint64_t known = jsi_map_get(&codec->by_hash, hash);
    if (known) {
        const jsi_symbol *symbol = &codec->symbols.items[known - 1];
        if (symbol->size == made.size &&
            memcmp(spellings->items + symbol->start, spellings->items + made.start, made.size) == 0) {
            spellings->count = made.start;
            return (uint32_t)known - 1;
        }
    }
    codec->symbols.items[codec->symbols.count++] = made;
    if (!jsi_map_put(&codec->by_hash, hash, codec->symbols.count)) spellings->failed = true;
    return (uint32_t)codec->symbols.count - 1;
}

/* A step is 2s for symbol s, or 2d - 1 and then a length to repeat what came d events earlier. */
static void find_steps(jsi_event_codec *codec, const jsi_events *batch, uint32_t rank) {
    const jsi_event *events = batch->events.items;
    uint32_t *sequence = codec->sequence.items, count = (uint32_t)batch->events.count;
    for (uint32_t at = 0; at < count;) {
        uint32_t symbol = symbol_for(codec, batch, &events[at], rank), length = 0;
        if (codec->spellings.failed) return;
        uint32_t seen = codec->symbols.items[symbol].last_seen, distance = at + 1 - seen;
        while (seen && at + length < count && same_call(batch, &events[at + length], &events[at + length - distance]))
            length++;
        bool repeats = length >= SHORTEST_REPEAT;
        jsi_put_varint(&codec->steps, repeats ? 2 * (uint64_t)distance - 1 : 2 * (uint64_t)symbol);
        if (repeats) jsi_put_varint(&codec->steps, length);
        for (uint32_t end = at + (repeats ? length : 1); at < end; at++) {
            sequence[at] = repeats ? sequence[at - distance] : symbol;
            codec->symbols.items[sequence[at]].last_seen = at + 1;
        }
    }
}

static void write_times(jsi_buffer *out, const jsi_events *batch) {
    if (!jsi_buffer_room(out, batch->events.count * 2 * JSI_MOST_VARINT_BYTES)) return;
    uint8_t *at = out->items + out->count;
    uint64_t clock = 0;
    for (const jsi_event *event = batch->events.items, *end = event + batch->events.count; event < end; event++) {
        uint64_t begin = JSI_MAX(jsi_in_units(event->begin_ns, JSI_EVENT_UNIT_NS), clock);
        uint64_t finish = JSI_MAX(jsi_in_units(event->end_ns, JSI_EVENT_UNIT_NS), begin);
        at = jsi_spell_varint(jsi_spell_varint(at, begin - clock), finish - begin);
        clock = finish;
    }
    out->count = (size_t)(at - out->items);
}

/* Pairs: how many messages step by 1, and then the step of one that does not. The last pair may lack its step. */
static void write_numbers(jsi_buffer *out, const jsi_events *batch) {
    uint32_t latest[RECENT_NUMBERS] = {0}, run = 0;
    JSI_EACH (event, batch->events) {
        for (uint32_t i = 0; i < event->message_count; i++) {
            const jsi_message *message = &batch->messages.items[event->first_message + i];
            uint32_t *previous = &latest[number_slot(message)], step = message->number - *previous;
            *previous = message->number;
            if (JSI_LIKELY(step == 1)) {
                run++;
                continue;
            }
            jsi_put_varint(out, run);
            jsi_put_signed(out, (int32_t)step);
            run = 0;
        }
    }
    jsi_put_varint(out, run);
}

void jsi_write_events(jsi_event_codec *codec, jsi_buffer *out, const jsi_events *batch, uint32_t rank) {
    size_t count = batch->events.count;
    jsi_map_clear(&codec->by_hash);
    jsi_buffer_clear(&codec->spellings);
    jsi_buffer_clear(&codec->steps);
    codec->symbols.count = 0;
    bool room = JSI_RESERVE(codec->sequence, count) && JSI_RESERVE(codec->symbols, count);
    if (room) find_steps(codec, batch, rank);
    if (!room || codec->spellings.failed || codec->steps.failed) {
        out->failed = true;
        return;
    }
    size_t start = jsi_record_begin(out, JSI_RECORD_EVENTS);
    jsi_put_varint(out, batch->thread);
    jsi_put_varint(out, count);
    jsi_put_block(out, codec->spellings.items, codec->spellings.count);
    jsi_put_block(out, codec->steps.items, codec->steps.count);
    write_times(out, batch);
    write_numbers(out, batch);
    jsi_record_end(out, start);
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
        uint64_t site = jsi_get_at_most(&in, 2 * JSI_MOST_SITES - 1);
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
    uint32_t latest[RECENT_NUMBERS] = {0}, run = jsi_get_u32(in);
    JSI_EACH (event, batch->events) {
        size_t first = batch->messages.count;
        if (first + event->message_count > JSI_MOST_BATCH_MESSAGES ||
            !JSI_RESERVE(batch->messages, first + event->message_count)) {
            batch->events.count = jsi_cursor_fail(in);
            return;
        }
        for (uint32_t i = 0; i < event->message_count; i++) {
            jsi_message message = codec->messages.items[event->first_message + i];
            message.number = latest[number_slot(&message)] += run ? 1 : (uint32_t)jsi_get_signed(in);
            run = run ? run - 1 : jsi_get_u32(in);
            batch->messages.items[batch->messages.count++] = message;
        }
        event->first_message = (uint32_t)first;
    }
}

void jsi_read_events(jsi_event_codec *codec, jsi_cursor *in, jsi_events *batch, uint32_t rank) {
    batch->events.count = batch->messages.count = 0;
    batch->thread = jsi_get_u32(in);
    size_t count = jsi_get_at_most(in, JSI_MIN(JSI_MOST_BATCH_EVENTS, jsi_cursor_left(in) / 2));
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
