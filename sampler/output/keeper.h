/* Keeps the symbols of the user's own programs and libraries beside the runs, so that a rebuild leaves older runs their
 * names. It works a little at a time, on the file thread. Ranks other than the first keep only their program. */
#pragma once

#include "format/chunk.h"
#include "format/kept_symbols.h"
#include "sampler/output/symbol_parts.h"

/* A zeroed one is ready. */
typedef struct {
    uint64_t began_ns, next_look_ns, next_step_ns, copied_bytes;
    jsi_buffer paths; /* of the files still to be tried, each with its NUL */
    size_t next_path;

    bool is_copying;
    int folder, source, target;
    jsi_kept_name name;
    char unfinished_name[64];
    jsi_symbol_parts left;
    jsi_codec codec;
} jsi_keeper;

/* `run` is the run's folder. Returns when to call it again, on the steady clock. */
uint64_t jsi_keeper_step(jsi_keeper *keeper, const char *run);

/* Drops a copy that is not finished. */
void jsi_keeper_stop(jsi_keeper *keeper);
