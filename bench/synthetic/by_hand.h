/* Writes a rank's chunks from records that the caller makes up. For tests and benchmarks.
 *
 *     jsi_hand_rank rank;
 *     jsi_hand_open(&rank, folder, "node0", 0, 1);
 *     uint32_t site = jsi_hand_site(&rank, "MPI_Send", JSI_CALL_SEND, jsi_hand_frame(&rank, JSI_PATH_WHOLE, solve));
 *     jsi_write_epoch(&rank.summary, &epoch);
 *     bool written = jsi_hand_close(&rank, JSI_ENDED_FINALIZED, epoch.end_ns);
 */
#pragma once

#include "base/map.h"
#include "format/chunk.h"
#include "format/writer.h"

#include <stdio.h>

/* When every rank starts, unless its header is changed before the first flush. It lies on an epoch's boundary. */
#define JSI_HAND_ORIGIN_NS (UINT64_C(1700000000) * JSI_S)

typedef struct {
    jsi_buffer names, summary, detail; /* append to these with format/writer.h */
    jsi_chunk_header header;           /* of the next chunk */
    uint32_t site_count, path_count;
    jsi_map modules; /* ids, by load address */
    jsi_codec codec;
    jsi_buffer packed;
    FILE *log;
    bool failed;
} jsi_hand_rank;

/* Starts a rank that appends to the host's log in `folder`, which is made if it is missing. One rank of a host may
 * be open at a time in each thread, and one thread may write a host. Failure shows in jsi_hand_close. */
void jsi_hand_open(jsi_hand_rank *rank, const char *folder, const char *host, uint32_t number, uint32_t rank_count);

/* Defines the path that continues `parent` into a function of the running program or of its libraries, so that a
 * report finds the function's real name and source line. */
uint32_t jsi_hand_frame(jsi_hand_rank *rank, uint32_t parent, void (*function)(void));

uint32_t jsi_hand_site(jsi_hand_rank *rank, const char *function, jsi_call_kind kind, uint32_t path);

/* `count` timed passes, each of `compute_ns` and then `call_ns`. */
jsi_edge_sum jsi_hand_edge(uint32_t from, uint32_t site, uint64_t count, double compute_ns, double call_ns);

/* Turns what the three buffers hold into chunks made at `time_ns`. Needed before one outgrows a chunk. */
void jsi_hand_flush(jsi_hand_rank *rank, uint64_t time_ns);

/* Writes the rest and frees the rank. An ending adds a final state; with JSI_ENDED_UNKNOWN the summary becomes a tail,
 * as after a kill. False if anything could not be written. */
bool jsi_hand_close(jsi_hand_rank *rank, jsi_ending ending, uint64_t time_ns);

/* Makes an empty folder under TMPDIR and returns its path, or null. jsi_hand_remove deletes it and frees the path. */
char *jsi_hand_folder(void);
void jsi_hand_remove(char *folder);
