/* Puts rows from all ranks in one order, for work that must follow the job through time, where there are too many for
 * a table. Every thread sorts what it puts, in runs that wait, packed, in a temporary file. Each process merges its
 * own runs, and the first process merges the processes'.
 *
 * Make a sorter, put rows from maps or reductions, read them, and close it. All processes of the workers do each step.
 */
#pragma once

#include "aggregate/parallel/workers.h"

typedef struct jsi_sorter jsi_sorter;

/* What every row begins with. Rows that are equal in both come in the order of their bytes, so a row has no padding.
 * It takes at most JSI_MAX_ROW_BYTES. */
typedef struct {
    uint64_t major, minor;
} jsi_order;

/* `title` is for the progress bar while the rows are read. */
jsi_sorter *jsi_sorter_new(const jsi_workers *workers, size_t row_bytes, const char *title);

/* Sets the memory for a thread's run, in place of 4 MiB. Merging takes twice that. Call it before any row is put. */
void jsi_sorter_limit(jsi_sorter *sorter, size_t run_bytes);

/* `thread` is the caller's, below the workers' `threads`. */
void jsi_sorter_put(jsi_sorter *sorter, unsigned thread, const void *row);

/* The next row, valid until the next call, or null at the end. Only the first process gets rows. */
const void *jsi_sorter_next(jsi_sorter *sorter);

/* Frees it, with any rows that were not read. False, on all processes, where one could not use its temporary file. */
bool jsi_sorter_close(jsi_sorter *sorter, jsi_error *error);

/* Gives every process what the first one made of the rows. */
void jsi_share_table(const jsi_workers *workers, jsi_table *table);
