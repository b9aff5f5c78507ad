/* How a stream presents the edges of OpenMP threads. */
#pragma once

#include "aggregate/run/stream.h"

/* For the stream. Moves the threads' edges out of the way of analyses of calls. Under `omp_view` it makes one thread's
 * steps the epoch's edges, its waiting the time in calls, and its clocks the main thread's. */
void jsi_omp_sort_edges(const jsi_stream *stream, jsi_epoch *epoch);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define JSI_EACH_OMP_EDGE(edge, epoch)                                                                                 \
    for (const jsi_edge_sum *edge = (epoch)->omp_edge_count ? (epoch)->edges.items + (epoch)->edges.count : NULL;      \
         edge && edge < (epoch)->edges.items + (epoch)->edges.count + (epoch)->omp_edge_count; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts the stream over with that `omp_view`, which a map must set back to 0 before it returns. */
void jsi_omp_view(jsi_stream *stream, uint32_t view, uint32_t wanted);

/* One more than the highest number of a thread of the rank that reached a barrier. Uses up the stream. */
uint32_t jsi_omp_thread_limit(jsi_stream *stream);

static inline bool jsi_has_openmp(const jsi_job *job) { return jsi_job_ran_with(job, "--openmp"); }
