/* The container: a host's file is a run of chunks, each one rank's records, compressed and checksummed. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "format/records.h"

enum {
    JSI_CHUNK_HEADER_BYTES = 56,
    JSI_MAX_PAYLOAD_BYTES = 1 << 20, /* before compression, which also bounds what a hostile file can unpack to */
    JSI_MAX_CHUNK_BYTES = JSI_MAX_PAYLOAD_BYTES + (1 << 14),
};

#define JSI_CHUNK_MAGIC "\x89JSI"
#define JSI_USER_PREFIX "user-" /* and the user's number: their folder in a site's store */
#define JSI_ROW_NAME "job.row"  /* all that is left of a run that was pruned */
#define JSI_LOG_SUFFIX ".jsi"
#define JSI_PLACE_SUFFIX ".host"
#define JSI_TAIL_SUFFIX ".tail" /* followed by 0 or 1 */

typedef enum {
    JSI_CHUNK_NAMES = 1,
    JSI_CHUNK_SUMMARY,
    JSI_CHUNK_DETAIL,
    /* What the rank's next summary chunk would hold if it ended now. Only the newest tail counts, and only if its
     * sequence number is above that of all the rank's summary chunks. */
    JSI_CHUNK_TAIL,
} jsi_chunk_kind;

typedef struct {
    uint32_t version;
    jsi_chunk_kind kind;
    bool last; /* the rank's final chunk */
    uint32_t rank, rank_count;
    uint32_t sequence;       /* counts the rank's chunks from 0; a tail takes the next number without using it up */
    uint64_t origin_unix_ns; /* the rank's start by the host's calendar clock */
    uint64_t time_ns;        /* when the chunk was made; it holds nothing later */
    uint32_t payload_bytes, stored_bytes;
    uint64_t checksum;
} jsi_chunk_header;

/* Holds zstd's working memory. A zeroed one is ready; one thread at a time may use it. */
typedef struct {
    void *compressor, *decompressor;
} jsi_codec;

void jsi_codec_free(jsi_codec *codec);
/* Enough for one that has only packed. The recorder can then be linked without the decompressor. */
void jsi_codec_free_compressor(jsi_codec *codec);

/* Appends a chunk to `into`. The header's version, sizes and checksum are filled in here. */
bool jsi_chunk_pack(jsi_codec *codec, jsi_chunk_header header, const jsi_buffer *payload, jsi_buffer *into);

/* Whether JSI_CHUNK_HEADER_BYTES at `bytes` are a sound header. Of a newer version, only `version` is filled in. */
bool jsi_chunk_read_header(const uint8_t *bytes, jsi_chunk_header *header);

bool jsi_chunk_is_sound(const jsi_chunk_header *header, const uint8_t *stored);

/* Checks and decompresses the bytes after a header, replacing what `payload` held. */
bool jsi_chunk_unpack(jsi_codec *codec, const jsi_chunk_header *header, const uint8_t *stored, jsi_buffer *payload);
