/* Walks the chunks of a file, stepping over damage. */
#pragma once

#include "format/chunk.h"

/* Fill in `file` and `size_bytes`, and zero the rest. */
typedef struct {
    int file;
    uint64_t size_bytes, at;
    jsi_buffer window;
    uint64_t window_at;
    uint64_t damaged_bytes, first_damage_at; /* bytes in no sound chunk, an unfinished last chunk aside */
    bool cut_short;                          /* the file ends inside a chunk */
    uint32_t newer_version;                  /* of chunks that this build cannot read */
    bool headers_only;      /* gives chunks on the word of their headers, with their bodies neither read nor checked */
    bool never_reads_ahead; /* for a reader that picks chunks here and there */
} jsi_scan;

/* The next sound chunk and the offset of its stored bytes. False at the end. */
bool jsi_scan_next(jsi_scan *scan, jsi_chunk_header *header, uint64_t *stored_at);

/* Closes the file, unless it is negative, and frees the window. */
void jsi_scan_close(jsi_scan *scan);

/* `size` bytes at `offset`, valid until the next call on this scan, or null if the file lacks them. */
const uint8_t *jsi_scan_bytes(jsi_scan *scan, uint64_t offset, size_t size);
