#include "sampler/output/outbox.h"

/* A chunk needs room for its worst case while it is packed, so many records go in parts. */
enum { PART_BYTES = 64 << 10 };

bool jsi_outbox_add(jsi_outbox *outbox, jsi_chunk_kind kind, const jsi_buffer *payload, uint64_t time_ns, bool last) {
    jsi_chunk_header header = outbox->header;
    size_t before = outbox->chunks.count;
    header.kind = kind;
    header.time_ns = time_ns;
    header.last = last;
    bool expendable = kind == JSI_CHUNK_DETAIL || kind == JSI_CHUNK_TAIL;
    bool added = (last || before < (expendable ? JSI_DETAIL_BACKLOG_BYTES : JSI_MOST_BACKLOG_BYTES)) &&
                 jsi_chunk_pack(&outbox->codec, header, payload, &outbox->chunks);
    if (kind == JSI_CHUNK_TAIL) return added;
    outbox->header.sequence++;
    outbox->logged_bytes += outbox->chunks.count - before;
    return added;
}

void jsi_outbox_add_records(jsi_outbox *outbox, jsi_chunk_kind kind, const jsi_buffer *records, uint64_t time_ns) {
    jsi_cursor rest = jsi_cursor_over(records->items, records->count);
    while (jsi_cursor_left(&rest)) {
        jsi_buffer part = {.items = (uint8_t *)rest.at, .failed = records->failed};
        while (jsi_cursor_left(&rest) && (size_t)(rest.at - part.items) < PART_BYTES) {
            jsi_get_varint(&rest);
            jsi_get_block(&rest);
        }
        part.count = (size_t)(rest.at - part.items);
        jsi_outbox_add(outbox, kind, &part, time_ns, false);
    }
}

void jsi_outbox_remove(jsi_outbox *outbox, size_t size) {
    if (!size) return;
    outbox->chunks.count -= size;
    memmove(outbox->chunks.items, outbox->chunks.items + size, outbox->chunks.count);
}

void jsi_outbox_free(jsi_outbox *outbox) {
    jsi_codec_free_compressor(&outbox->codec);
    free(outbox->chunks.items);
    outbox->chunks = (jsi_buffer){0};
}
