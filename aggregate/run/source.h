/* The files of one host, and where each rank's chunks lie in them. One process scans and reads each source. */
#pragma once

#include "aggregate/run/folder.h"
#include "format/scan.h"

#include <pthread.h>

typedef struct {
    uint64_t at; /* of the header */
    uint64_t time_ns;
    uint32_t sequence, stored_bytes;
    uint32_t file;
    uint8_t kind;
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
    JSI_ARRAY(jsi_rank_index) ranks;   /* until the job has taken them over */
    JSI_ARRAY(jsi_chunk_place) chunks;
    jsi_buffer tails;     /* copied, because a running job overwrites them */
    jsi_map tail_offsets; /* in `tails`, from 1, by position in `chunks` */

    /* Where the run's index keeps `chunks` until a pass needs them. */
    struct {
        pthread_mutex_t lock;
        uint64_t at, size_bytes, checksum;
        uint64_t chunk_count; /* 0 where nothing is left to fetch */
    } stored;
} jsi_source;

/* Fills in `health`, `ranks` and `chunks` from `paths`. With `headers_only`, damage to a chunk's body shows when it is
 * loaded, if ever. */
void jsi_source_scan(jsi_source *source, bool headers_only);
void jsi_source_free(jsi_source *source);

enum { JSI_KEPT_SUMMARIES = 16 };

/* Unpacks chunks, keeping one file open. A zeroed one is ready; one thread at a time may use it. */
typedef struct {
    const char *open_path;
    jsi_scan scan;
    jsi_codec codec;
    jsi_buffer payload; /* of the chunk that was asked for last; it belongs to one of the next */
    /* A rank's summaries are read several times over, so a few stay unpacked. The last is for all other kinds. */
    struct {
        const jsi_chunk_place *place; /* null for none */
        jsi_buffer payload;
    } kept[JSI_KEPT_SUMMARIES + 1];
    bool has_failed; /* for some chunk */
} jsi_chunk_loader;

/* Fills the loader's payload. False where the chunk does not unpack, or is no longer what the scan saw. */
bool jsi_load_chunk(jsi_chunk_loader *loader, const jsi_source *source, const jsi_chunk_place *place, uint32_t rank);
void jsi_chunk_loader_forget(jsi_chunk_loader *loader);
void jsi_chunk_loader_free(jsi_chunk_loader *loader);
