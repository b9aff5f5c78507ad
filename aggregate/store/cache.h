/* A store's rows in SQLite, in the reader's own cache folder. It can be rebuilt from the runs, so nothing that goes
 * wrong with it is an error. */
#pragma once

#include "aggregate/run/result.h"

typedef struct {
    const char *name;
    uint64_t inode, stamp, size_bytes, changed_unix_ns;
    uint32_t uid;
    bool is_final, pruned; /* a final one's files are not looked at again */
    uint8_t *row;
    size_t row_bytes;
    bool is_present; /* for the caller */
} jsi_cached_run;

typedef struct {
    struct sqlite3 *database;
    jsi_map runs; /* by the hash of the name */
} jsi_cache;

/* The entries belong to `memory`. */
jsi_cache jsi_cache_open(const jsi_job *memory, const char *store);
void jsi_cache_put(const jsi_cache *cache, const jsi_cached_run *run);
/* With `was_listed_whole`, it forgets the runs that were not marked as present. */
void jsi_cache_close(jsi_cache *cache, bool was_listed_whole);
