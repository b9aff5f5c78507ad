/* Brings together rows that different ranks make for the same key, such as the two ends of a message, where there are
 * too many for a table. Rows wait in a temporary file under TMPDIR, and move once, to the process that reduces them.
 *
 * Make a shuffle, put rows from maps or reductions, then reduce. All processes of the workers do each step. */
#pragma once

#include "aggregate/parallel/batches.h"
#include "aggregate/parallel/workers.h"

typedef struct jsi_shuffle jsi_shuffle;

/* A row is a plain struct of at most JSI_MAX_ROW_BYTES that begins with `uint64_t key`, without padding, or with its
 * padding zeroed. Keys that differ only in their low JSI_MEMBER_BITS make a group, whose rows are in memory at once.
 * Rows cost the least where a thread puts many of one group at about the same time. `stored_bytes` is the size
 * of the data that the rows come from. */
jsi_shuffle *jsi_shuffle_new(const jsi_workers *workers, size_t row_bytes, uint64_t stored_bytes);

/* `thread` is the caller's. `kind` is a small number that is the same for rows that are alike. */
void jsi_shuffle_put(jsi_shuffle *shuffle, unsigned thread, const void *row, unsigned kind);

typedef struct {
    const char *title;
    /* Gets the rows of one key, which it may reorder. Like a map, it runs on several threads at once and adds to tables
     * shaped like the results. The order of the rows and of the keys depends on the workers, so it must not matter: sum
     * whole numbers, and break every tie. */
    void (*reduce)(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context);
    const void *context;
} jsi_reduction;

/* Both free the shuffle, and are false, on all processes, where one of them could not use its temporary file. */
bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error);
bool jsi_shuffle_close(jsi_shuffle *shuffle, jsi_error *error);
