#include "format/chunk.h"

#include "base/hash.h"

#include <zstd.h>

enum {
    MAGIC_BYTES = 4,
    CHECKED_HEADER_BYTES = JSI_CHUNK_HEADER_BYTES - 4,
    /* The job pays for compression, so it gets the quickest of the ordinary levels. */
    COMPRESSION_LEVEL = 1,
    WINDOW_BITS = 15, /* the compressor's memory is about five times its window */
};

void jsi_codec_free_compressor(jsi_codec *codec) {
    ZSTD_freeCCtx(codec->compressor);
    codec->compressor = NULL;
}

void jsi_codec_free(jsi_codec *codec) {
    jsi_codec_free_compressor(codec);
    ZSTD_freeDCtx(codec->decompressor);
    *codec = (jsi_codec){0};
}

static uint32_t header_check(const uint8_t *bytes) { return (uint32_t)jsi_hash_bytes(bytes, CHECKED_HEADER_BYTES, 0); }

static ZSTD_CCtx *new_compressor(void) {
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor) return NULL;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, WINDOW_BITS);
    return compressor;
}

bool jsi_chunk_pack(jsi_codec *codec, jsi_chunk_header header, const jsi_buffer *payload, jsi_buffer *into) {
    size_t bound = ZSTD_compressBound(payload->count), start = into->count;
    if (!codec->compressor) codec->compressor = new_compressor();
    if (!codec->compressor || payload->failed || payload->count > JSI_MAX_PAYLOAD_BYTES ||
        !JSI_RESERVE(*into, start + JSI_CHUNK_HEADER_BYTES + bound))
        return false;
    uint8_t *stored = into->items + start + JSI_CHUNK_HEADER_BYTES;
    size_t size = ZSTD_compress2(codec->compressor, stored, bound, payload->items, payload->count);
    if (ZSTD_isError(size)) return false;

    jsi_put_bytes(into, JSI_CHUNK_MAGIC, MAGIC_BYTES);
    jsi_put_fixed(into, JSI_FORMAT_VERSION, 2);
    jsi_put_fixed(into, header.kind, 1);
    jsi_put_fixed(into, header.last, 1);
    jsi_put_fixed(into, header.rank, 4);
    jsi_put_fixed(into, header.rank_count, 4);
    jsi_put_fixed(into, header.sequence, 4);
    jsi_put_fixed(into, header.origin_unix_ns, 8);
    jsi_put_fixed(into, header.time_ns, 8);
    jsi_put_fixed(into, payload->count, 4);
    jsi_put_fixed(into, size, 4);
    jsi_put_fixed(into, jsi_hash_bytes(stored, size, 0), 8);
    jsi_put_fixed(into, header_check(into->items + start), 4);
    into->count += size;
    return true;
}

bool jsi_chunk_read_header(const uint8_t *bytes, jsi_chunk_header *header) {
    jsi_cursor check = jsi_cursor_over(bytes + CHECKED_HEADER_BYTES, 4);
    if (memcmp(bytes, JSI_CHUNK_MAGIC, MAGIC_BYTES) != 0 || jsi_get_fixed(&check, 4) != header_check(bytes))
        return false;
    jsi_cursor in = jsi_cursor_over(bytes + MAGIC_BYTES, CHECKED_HEADER_BYTES - MAGIC_BYTES);
    *header = (jsi_chunk_header){.version = (uint32_t)jsi_get_fixed(&in, 2)};
    if (header->version > JSI_FORMAT_VERSION) return true;
    header->kind = (jsi_chunk_kind)jsi_get_fixed(&in, 1);
    header->last = jsi_get_fixed(&in, 1) & 1;
    header->rank = (uint32_t)jsi_get_fixed(&in, 4);
    header->rank_count = (uint32_t)jsi_get_fixed(&in, 4);
    header->sequence = (uint32_t)jsi_get_fixed(&in, 4);
    header->origin_unix_ns = jsi_get_fixed(&in, 8);
    header->time_ns = jsi_get_fixed(&in, 8);
    header->payload_bytes = (uint32_t)jsi_get_fixed(&in, 4);
    header->stored_bytes = (uint32_t)jsi_get_fixed(&in, 4);
    header->checksum = jsi_get_fixed(&in, 8);
    return header->version > 0 && header->rank < header->rank_count && header->rank_count <= JSI_MAX_RANKS &&
           header->origin_unix_ns <= JSI_LATEST_UNIX_NS && header->time_ns <= JSI_LONGEST_NS &&
           header->payload_bytes <= JSI_MAX_PAYLOAD_BYTES &&
           header->stored_bytes <= JSI_MAX_CHUNK_BYTES - JSI_CHUNK_HEADER_BYTES;
}

bool jsi_chunk_is_sound(const jsi_chunk_header *header, const uint8_t *stored) {
    return jsi_hash_bytes(stored, header->stored_bytes, 0) == header->checksum;
}

bool jsi_chunk_unpack(jsi_codec *codec, const jsi_chunk_header *header, const uint8_t *stored, jsi_buffer *payload) {
    jsi_buffer_clear(payload);
    if (!codec->decompressor) codec->decompressor = ZSTD_createDCtx();
    if (!codec->decompressor || !jsi_chunk_is_sound(header, stored) ||
        !jsi_buffer_room(payload, header->payload_bytes + 1))
        return false;
    size_t size =
        ZSTD_decompressDCtx(codec->decompressor, payload->items, header->payload_bytes, stored, header->stored_bytes);
    if (ZSTD_isError(size) || size != header->payload_bytes) return false;
    payload->count = size;
    return true;
}
