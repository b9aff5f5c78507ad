/* The files of one host, and an index of their chunks by rank. One process scans and reads each source. */
#pragma once

#include "aggregate/folder.h"
#include "aggregate/scope.h"
#include "format/scan.h"

typedef struct {
    uint64_t at; /* of the header, in the file or in `tails` */
    uint64_t time_ns;
    uint32_t sequence, stored_bytes;
    uint32_t file;
    uint8_t kind;
    bool in_memory;
} jsi_chunk_place;

/* A rank as one source has it. */
typedef struct {
    uint32_t rank, rank_count;
    uint32_t first_chunk, chunk_count; /* in the order of their sequence, each once, and a tail that counts last */
    uint32_t lost_chunks;
    bool closed; /* its final chunk is there */
    bool has_detail;
    uint64_t origin_unix_ns, last_ns, stored_bytes;
} jsi_rank_index;

/* What is wrong with a file; all zero for a sound one. */
typedef struct {
    uint64_t damaged_bytes, first_damage_at;
    uint32_t newer_version;
    int open_error;
    bool cut_short;
} jsi_file_health;

typedef struct {
    jsi_texts paths;
    JSI_ARRAY(jsi_file_health) health; /* of each path */
    JSI_ARRAY(jsi_rank_index) ranks;
    JSI_ARRAY(jsi_chunk_place) chunks;
    jsi_buffer tails; /* copied, because a running job overwrites them */
} jsi_source;

/* Fills in the rest from `paths`. Of chunks outside the scope only the headers are read, so damage to their bodies
 * shows when they are loaded, if ever. */
void jsi_source_scan(jsi_source *source, const jsi_scope *scope);
void jsi_source_free(jsi_source *source);

/* Unpacks chunks, keeping one file open. A zeroed one is ready; one thread at a time may use it. */
typedef struct {
    const char *open_path;
    jsi_scan scan;
    jsi_codec codec;
    jsi_buffer payload;
} jsi_chunk_loader;

/* Fills the loader's payload. False where the chunk does not unpack, or is no longer what the scan saw. */
bool jsi_load_chunk(jsi_chunk_loader *loader, const jsi_source *source, const jsi_chunk_place *place, uint32_t rank);
void jsi_chunk_loader_free(jsi_chunk_loader *loader);
