/* The time between the polls of a waiting loop is counted as MPI's, but a sample that falls there looks like computing.
 * The summaries say how much of a function's samples must be of that kind. For use inside a map. */
#pragma once

#include "aggregate/profile/groups.h"

/* Starts the stream over. The caller frees the table. */
jsi_table jsi_find_polling_loops(jsi_stream *stream, jsi_window_reason reason);

/* Of the main thread's samples with this path. */
double jsi_computing_share(const jsi_job *job, const jsi_table *loops, uint64_t path_key);
