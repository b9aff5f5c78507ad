#include "format/event_writer.h"

#include "base/hash.h"
#include "format/writer.h"

/* A repeat costs three numbers, so shorter ones are cheaper spelt out. */
enum { SHORTEST_REPEAT = 3 };

bool jsi_begin_events(jsi_event_writer *writer, uint32_t thread, uint32_t rank, size_t most) {
    writer->thread = thread;
    writer->rank = rank;
    writer->count = writer->message_count = writer->distance = writer->repeated = writer->in_step = 0;
    writer->clock = 0;
    writer->symbols.count = writer->messages.count = 0;
    memset(writer->latest, 0, sizeof writer->latest);
    jsi_map_clear(&writer->by_hash);
    jsi_buffer_clear(&writer->spellings);
    jsi_buffer_clear(&writer->steps);
    jsi_buffer_clear(&writer->times);
    jsi_buffer_clear(&writer->numbers);
    return JSI_RESERVE(writer->symbols, most) && JSI_RESERVE(writer->sequence, most) &&
           JSI_RESERVE(writer->times, most * 2 * JSI_MAX_VARINT_BYTES);
}

static uint64_t hash_of(jsi_event_head head, const jsi_message *messages) {
    const uint64_t odd_factor = 0x9e3779b97f4a7c15;
    uint64_t hash = ((uint64_t)head.path << 32 | head.site_and_failure) * odd_factor;
    for (uint32_t i = 0; i < head.message_count; i++) {
        const jsi_message *each = &messages[i];
        hash = (hash ^ hash >> 32 ^ ((uint64_t)each->peer << 32 | (uint32_t)each->tag)) * odd_factor;
        hash = (hash ^ hash >> 32 ^ (each->communicator << 32 ^ each->bytes << 3 ^ each->direction)) * odd_factor;
    }
    return hash >> 1 | 1;
}

static void spell(jsi_buffer *out, jsi_event_head head, const jsi_message *messages, uint32_t rank) {
    jsi_put_varint(out, head.site_and_failure);
    jsi_put_varint(out, head.path);
    jsi_put_varint(out, head.message_count);
    for (uint32_t i = 0; i < head.message_count; i++) {
        jsi_put_varint(out, messages[i].direction);
        jsi_put_signed(out, (int64_t)messages[i].peer - rank);
        jsi_put_signed(out, messages[i].tag);
        jsi_put_varint(out, messages[i].communicator);
        jsi_put_varint(out, messages[i].bytes);
    }
}

/* The symbol that spells an event, made if it is new. */
static jsi_symbol *symbol_for(jsi_event_writer *writer, jsi_event_head head, const jsi_message *messages) {
    uint64_t hash = hash_of(head, messages);
    jsi_symbol *symbol = (jsi_symbol *)jsi_map_get(&writer->by_hash, hash);
    if (symbol && jsi_spells(writer, symbol, head, messages)) return symbol;
    symbol = &writer->symbols.items[writer->symbols.count++];
    if (!JSI_RESERVE(writer->messages, writer->messages.count + head.message_count) ||
        !jsi_map_put(&writer->by_hash, hash, (uintptr_t)symbol)) {
        writer->spellings.failed = true;
        head.message_count = 0;
    }
    *symbol = (jsi_symbol){.head = head, .first_message = (uint32_t)writer->messages.count};
    for (uint32_t i = 0; i < head.message_count; i++) {
        jsi_message *kept = &writer->messages.items[writer->messages.count++];
        *kept = messages[i];
        kept->number = jsi_number_slot(kept);
    }
    spell(&writer->spellings, head, messages, writer->rank);
    return symbol;
}

/* A step is 2s for symbol s, or 2d - 1 and then a length to repeat what came d events earlier. */
static void end_step(jsi_event_writer *writer) {
    if (writer->repeated >= SHORTEST_REPEAT) {
        jsi_put_varint(&writer->steps, 2 * (uint64_t)writer->distance - 1);
        jsi_put_varint(&writer->steps, writer->repeated);
    } else {
        for (uint32_t at = writer->count - writer->repeated; at < writer->count; at++)
            jsi_put_varint(&writer->steps, 2 * (uint64_t)(writer->sequence.items[at] - writer->symbols.items));
    }
    writer->distance = writer->repeated = 0;
}

jsi_symbol *jsi_take_new_step(jsi_event_writer *writer, jsi_event_head head, const jsi_message *messages) {
    end_step(writer);
    jsi_symbol *symbol = symbol_for(writer, head, messages);
    if (symbol->last_seen) writer->distance = writer->count + 1 - symbol->last_seen;
    return symbol;
}

/* Pairs: how many messages step by 1, and then the jump of one that does not. The last pair has no jump. */
void jsi_note_number_jump(jsi_event_writer *writer, uint32_t jump) {
    jsi_put_varint(&writer->numbers, writer->in_step);
    jsi_put_signed(&writer->numbers, (int32_t)jump);
    writer->in_step = 0;
}

void jsi_end_events(jsi_event_writer *writer, jsi_buffer *out) {
    if (!writer->count) return;
    end_step(writer);
    out->failed |= writer->spellings.failed || writer->steps.failed || writer->numbers.failed;
    size_t start = jsi_record_begin(out, JSI_RECORD_EVENTS);
    jsi_put_varint(out, writer->thread);
    jsi_put_varint(out, writer->count);
    jsi_put_block(out, writer->spellings.items, writer->spellings.count);
    jsi_put_block(out, writer->steps.items, writer->steps.count);
    jsi_put_bytes(out, writer->times.items, writer->times.count);
    jsi_put_bytes(out, writer->numbers.items, writer->numbers.count);
    jsi_put_varint(out, writer->in_step);
    jsi_record_end(out, start);
    writer->count = 0;
}

void jsi_event_writer_free(jsi_event_writer *writer) {
    jsi_map_free(&writer->by_hash);
    free(writer->symbols.items);
    free(writer->messages.items);
    free(writer->sequence.items);
    free(writer->spellings.items);
    free(writer->steps.items);
    free(writer->times.items);
    free(writer->numbers.items);
    *writer = (jsi_event_writer){0};
}

void jsi_write_events(jsi_buffer *out, const jsi_events *batch, uint32_t rank) {
    static const jsi_message none;
    jsi_event_writer writer = {0};
    if (jsi_begin_events(&writer, batch->thread, rank, batch->events.count)) {
        JSI_EACH (event, batch->events)
            jsi_add_event(&writer,
                          (jsi_event_head){2 * event->site + event->failed_poll, event->path, event->message_count},
                          event->message_count ? &batch->messages.items[event->first_message] : &none,
                          (int64_t)jsi_in_units(event->begin_ns, JSI_EVENT_UNIT_NS),
                          (int64_t)jsi_in_units(event->end_ns, JSI_EVENT_UNIT_NS));
        jsi_end_events(&writer, out);
    } else {
        out->failed = true;
    }
    jsi_event_writer_free(&writer);
}
