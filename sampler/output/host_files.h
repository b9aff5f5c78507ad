/* One host's files in a run's folder: the log, and the two tails that are written in turn. For the host's writer. */
#pragma once

#include "base/rank_set.h"
#include "format/chunk.h"

#include <limits.h>

typedef struct {
    uint32_t rank;
    uint64_t time_ns;
    jsi_buffer chunk;
} jsi_tail;

typedef struct {
    char stem[PATH_MAX]; /* the files' path without their suffix */
    int log, tail_files[2];
    bool is_remote, tails_changed, complained, log_is_unsynced, synced_log_last;
    uint64_t tail_bytes[2], sync_at_ns, look_at_ns, request_ms;
    unsigned turn;
    jsi_buffer waiting; /* chunks for the log */
    JSI_ARRAY(jsi_tail) tails;
} jsi_host_files;

/* The path of this host's first log in `folder`, less its suffix. */
void jsi_host_stem(const char *folder, char stem[PATH_MAX]);

/* Whether the log at `stem` is another run's, or already has this rank. */
bool jsi_host_log_is_taken(const char *stem, const jsi_chunk_header *own);

/* Takes over the tails that an earlier writer left. If the files cannot be opened, chunks are dropped. */
void jsi_host_files_open(jsi_host_files *files, const char *stem);
void jsi_host_files_add(jsi_host_files *files, const jsi_chunk_header *header, const uint8_t *chunk);
void jsi_host_files_write(jsi_host_files *files);
/* Makes what was written visible to other hosts. */
void jsi_host_files_share(jsi_host_files *files);
/* For how many ms `jsireport trace` newly asks these ranks to trace, or 0. It looks only now and then. */
uint32_t jsi_host_files_request(jsi_host_files *files, jsi_rank_set *ranks);
void jsi_host_files_close(jsi_host_files *files);
