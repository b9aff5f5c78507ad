/* An input of the measurement fuzzer is a byte that picks the command, a byte for its options, and then chunks with no
 * compression and no checksums, so that a mutation changes a record instead of spoiling its chunk. */
#pragma once

#include "format/chunk.h"

enum { FUZZ_FILES = 4, FUZZ_CHOICES = 24 };
#define FUZZ_ORIGIN_NS (UINT64_C(1700000000) * JSI_S)

typedef struct {
    jsi_chunk_header header;
    unsigned file;
    bool raw; /* the payload goes into the file as it is */
    jsi_cursor payload;
} fuzz_chunk;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool fuzz_read_chunk(jsi_cursor *in, fuzz_chunk *chunk) {
    uint64_t flags = jsi_get_fixed(in, 1);
    *chunk = (fuzz_chunk){.file = flags >> 2 & 3, .raw = flags >> 5 == 7};
    chunk->header.kind = (jsi_chunk_kind)(JSI_CHUNK_NAMES + (flags & 3));
    chunk->header.last = flags >> 4 & 1;
    chunk->header.rank = (uint32_t)jsi_get_varint(in);
    chunk->header.rank_count = (uint32_t)jsi_get_varint(in);
    chunk->header.sequence = (uint32_t)jsi_get_varint(in);
    chunk->header.origin_unix_ns = FUZZ_ORIGIN_NS + (uint64_t)jsi_get_signed(in);
    chunk->header.time_ns = jsi_get_varint(in);
    size_t size = jsi_get_fixed(in, 2);
    chunk->payload = jsi_cursor_over(in->at, JSI_MIN(size, jsi_cursor_left(in)));
    in->at = chunk->payload.end;
    return !in->failed;
}

static inline void fuzz_write_chunk(jsi_buffer *out, const jsi_chunk_header *header, unsigned file,
                                    const jsi_buffer *payload) {
    size_t size = JSI_MIN(payload->count, UINT16_MAX);
    jsi_put_fixed(out, (header->kind - JSI_CHUNK_NAMES) | file << 2 | (unsigned)header->last << 4, 1);
    jsi_put_varint(out, header->rank);
    jsi_put_varint(out, header->rank_count);
    jsi_put_varint(out, header->sequence);
    jsi_put_signed(out, (int64_t)(header->origin_unix_ns - FUZZ_ORIGIN_NS));
    jsi_put_varint(out, header->time_ns);
    jsi_put_fixed(out, size, 2);
    jsi_put_bytes(out, payload->items, size);
}
