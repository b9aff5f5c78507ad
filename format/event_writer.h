/* Stores events by the structure of the program. Each distinct call (site, peers, tags, sizes) is spelt out once,
 * a loop is a count and a distance back, and only the times are kept for every event. The job pays for each event, so
 * they are encoded one by one, from wherever they lie, and one that goes on with a loop takes no function call. */
#pragma once

#include "base/map.h"
#include "format/numbers.h"

/* What is said of an event besides its messages and times. */
typedef struct {
    uint32_t site_and_failure; /* twice the site, plus 1 for a failed poll */
    uint32_t path, message_count;
} jsi_event_head;

/* A distinct call. */
typedef struct {
    jsi_event_head head;
    uint32_t first_message;
    uint32_t last_seen; /* position in the batch, from 1 */
} jsi_symbol;

/* Gathers one batch at a time. A zeroed one is ready for jsi_begin_events. */
typedef struct {
    uint32_t thread, rank;
    uint32_t count, message_count;
    uint32_t distance, repeated; /* the last `repeated` events repeat those that came `distance` earlier */
    uint32_t in_step;            /* the last so many messages had the number after their slot's latest */
    uint32_t latest[JSI_NUMBER_SLOTS];
    int64_t clock; /* in JSI_EVENT_UNIT_NS */
    JSI_ARRAY(jsi_symbol) symbols;
    JSI_ARRAY(jsi_message) messages; /* of the symbols, each with its slot in place of a number */
    JSI_ARRAY(jsi_symbol *) sequence;
    jsi_map by_hash;
    jsi_buffer spellings, steps, times, numbers;
} jsi_event_writer;

/* Starts a batch of up to `most` events, which is at most JSI_MAX_BATCH_EVENTS. The caller keeps their messages
 * within JSI_MAX_BATCH_MESSAGES. False when memory is short. */
bool jsi_begin_events(jsi_event_writer *writer, uint32_t thread, uint32_t rank, size_t most);
/* Appends the batch as one record, unless it is empty. */
void jsi_end_events(jsi_event_writer *writer, jsi_buffer *out);
void jsi_event_writer_free(jsi_event_writer *writer);

/* All three at once. */
void jsi_write_events(jsi_buffer *out, const jsi_events *batch, uint32_t rank);

/* The slow halves of jsi_add_event. */
jsi_symbol *jsi_take_new_step(jsi_event_writer *writer, jsi_event_head head, const jsi_message *messages);
void jsi_note_number_jump(jsi_event_writer *writer, uint32_t jump);

JSI_INLINE bool jsi_spells(const jsi_event_writer *writer, const jsi_symbol *symbol, jsi_event_head head,
                           const jsi_message *messages) {
    if (symbol->head.site_and_failure != head.site_and_failure || symbol->head.path != head.path ||
        symbol->head.message_count != head.message_count)
        return false;
    for (size_t i = 0; i < head.message_count; i++) {
        const jsi_message *known = &writer->messages.items[symbol->first_message] + i, *given = &messages[i];
        if (known->direction != given->direction || known->peer != given->peer || known->tag != given->tag ||
            known->communicator != given->communicator || known->bytes != given->bytes)
            return false;
    }
    return true;
}

/* The times are in JSI_EVENT_UNIT_NS. One that lies before the last is moved up to it. */
JSI_INLINE void jsi_add_event(jsi_event_writer *writer, jsi_event_head head, const jsi_message *messages, int64_t begin,
                              int64_t end) {
    int64_t clock = writer->clock;
    begin = JSI_MAX(begin, clock);
    end = writer->clock = JSI_MAX(end, begin);
    uint8_t *times = writer->times.items,
            *at = jsi_spell_varint(times + writer->times.count, (uint64_t)(begin - clock));
    writer->times.count = (size_t)(jsi_spell_varint(at, (uint64_t)(end - begin)) - times);

    jsi_symbol *symbol = writer->sequence.items[writer->count - writer->distance];
    if (JSI_UNLIKELY(!writer->distance || !jsi_spells(writer, symbol, head, messages)))
        symbol = jsi_take_new_step(writer, head, messages);
    writer->repeated++;
    writer->sequence.items[writer->count] = symbol;
    symbol->last_seen = ++writer->count;
    writer->message_count += head.message_count;

    for (size_t i = 0; i < symbol->head.message_count; i++) {
        uint32_t *latest = &writer->latest[(&writer->messages.items[symbol->first_message] + i)->number];
        uint32_t jump = messages[i].number - *latest;
        *latest = messages[i].number;
        if (JSI_LIKELY(jump == 1))
            writer->in_step++;
        else
            jsi_note_number_jump(writer, jump);
    }
}
