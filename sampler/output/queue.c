#include "sampler/output/queue.h"

/* A chunk needs room for its worst case while it is packed, so many records go in parts. */
enum { PART_BYTES = 64 << 10 };

bool jsi_queue_add(jsi_queue *queue, jsi_chunk_kind kind, const jsi_buffer *payload, uint64_t time_ns, bool last) {
    if (kind == JSI_CHUNK_TAIL && queue->is_held) return true;
    jsi_chunk_header header = queue->header;
    size_t before = queue->chunks.count;
    header.kind = kind;
    header.time_ns = time_ns;
    header.last = last;
    bool expendable = kind == JSI_CHUNK_DETAIL || kind == JSI_CHUNK_TAIL;
    bool added = (last || before < (expendable ? JSI_DETAIL_BACKLOG_BYTES : JSI_MAX_BACKLOG_BYTES)) &&
                 jsi_chunk_pack(&queue->codec, header, payload, &queue->chunks);
    if (kind == JSI_CHUNK_TAIL) return added;
    queue->header.sequence++;
    queue->logged_bytes += queue->chunks.count - before;
    return added;
}

void jsi_queue_add_records(jsi_queue *queue, jsi_chunk_kind kind, const jsi_buffer *records, uint64_t time_ns) {
    jsi_cursor rest = jsi_cursor_over(records->items, records->count);
    while (jsi_cursor_left(&rest)) {
        jsi_buffer part = {.items = (uint8_t *)rest.at, .failed = records->failed};
        while (jsi_cursor_left(&rest) && (size_t)(rest.at - part.items) < PART_BYTES) {
            jsi_get_varint(&rest);
            jsi_get_block(&rest);
        }
        part.count = (size_t)(rest.at - part.items);
        jsi_queue_add(queue, kind, &part, time_ns, false);
    }
}

void jsi_queue_remove(jsi_queue *queue, size_t size) {
    if (!size) return;
    queue->chunks.count -= size;
    memmove(queue->chunks.items, queue->chunks.items + size, queue->chunks.count);
}

void jsi_queue_free(jsi_queue *queue) {
    jsi_codec_free_compressor(&queue->codec);
    free(queue->chunks.items);
    queue->chunks = (jsi_buffer){0};
}
