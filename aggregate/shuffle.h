/* Brings together rows that different ranks make for the same key, such as the two ends of a message, where there are
 * too many for a table. Rows wait in a temporary file under TMPDIR, and move once, to the process that reduces them.
 *
 * Make a shuffle, run a pass whose map puts rows, then reduce. All processes of the team do each step. */
#pragma once

#include "aggregate/parcels.h"
#include "aggregate/stream.h"

typedef struct jsi_shuffle jsi_shuffle;

/* A row is a plain struct of at most JSI_MOST_ROW_BYTES that begins with `uint64_t key`, without padding, or with its
 * padding zeroed. Keys that differ only in their low JSI_MEMBER_BITS make a group, whose rows are in memory at once.
 * Rows cost the least where a rank puts many of one group at about the same time. */
jsi_shuffle *jsi_shuffle_new(const jsi_job *job, size_t row_bytes);

/* For a map. `kind` is a small number that is the same for rows that are alike. */
void jsi_shuffle_put(jsi_shuffle *shuffle, const jsi_stream *stream, const void *row, unsigned kind);

typedef struct {
    const char *title;
    /* Gets the rows of one key, which it may reorder, in an order that is the same for any team. Like a map, it runs
     * on several threads at once and adds to tables shaped like the results. */
    void (*reduce)(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context);
    const void *context;
} jsi_reduction;

/* Frees the shuffle. False, on all processes, where one of them could not use its temporary file. */
bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error);
