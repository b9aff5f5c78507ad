/* Packs a rank's records into numbered chunks, and holds them until the host's writer has them. No I/O, no clock. */
#pragma once

#include "format/chunk.h"

/* Fill in `header`'s rank, rank count and origin, and zero the rest. */
typedef struct {
    jsi_chunk_header header;
    jsi_codec codec;
    jsi_buffer chunks;
    uint64_t logged_bytes; /* of all chunks so far but tails */
    bool is_held;          /* nothing is written yet, so there is no use in tails */
} jsi_queue;

/* How much may wait for a stalled writer. Detail is dropped first. */
enum { JSI_DETAIL_BACKLOG_BYTES = 768 << 10, JSI_MAX_BACKLOG_BYTES = 1 << 20 };

/* False if the chunk was dropped. Its number is then used up, which tells the reader. */
bool jsi_queue_add(jsi_queue *queue, jsi_chunk_kind kind, const jsi_buffer *payload, uint64_t time_ns, bool last);

/* The same for any number of records that do not depend on each other, in as many chunks as they need. */
void jsi_queue_add_records(jsi_queue *queue, jsi_chunk_kind kind, const jsi_buffer *records, uint64_t time_ns);

void jsi_queue_remove(jsi_queue *queue, size_t size);
void jsi_queue_free(jsi_queue *queue);
