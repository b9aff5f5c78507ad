/* Walks the chunks of a file, stepping over damage. */
#pragma once

#include "format/chunk.h"

/* Fill in `file` and `size_bytes`, zero the rest. The caller closes the file and frees `window.items`. */
typedef struct {
    int file;
    uint64_t size_bytes, at;
    jsi_buffer window;
    uint64_t window_at;
    uint64_t damaged_bytes, first_damage_at; /* bytes in no sound chunk, an unfinished last chunk aside */
    bool cut_short;                          /* the file ends inside a chunk */
    uint32_t newer_version;                  /* of chunks that this build cannot read */
    /* May be set. Chooses chunks to give on the word of their headers, with their bodies neither read nor checked. */
    bool (*steps_over)(const jsi_chunk_header *header, const void *context);
    const void *context;
    bool never_reads_ahead; /* for a reader that picks chunks here and there */
} jsi_scan;

/* The next sound chunk and the offset of its stored bytes. False at the end. */
bool jsi_scan_next(jsi_scan *scan, jsi_chunk_header *header, uint64_t *stored_at);

/* `size` bytes at `offset`, valid until the next call on this scan, or null if the file lacks them. */
const uint8_t *jsi_scan_bytes(jsi_scan *scan, uint64_t offset, size_t size);
