/* How a stream presents the edges of OpenMP threads. */
#pragma once

#include "aggregate/stream.h"

/* For the stream. Moves the threads' edges out of the way of analyses of calls. Under `omp_view` it makes one thread's
 * steps the epoch's edges, its waiting the time in calls, and its clocks the main thread's. Always true. */
bool jsi_omp_sort_edges(const jsi_stream *stream, jsi_epoch *epoch);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define JSI_EACH_OMP_EDGE(edge, epoch)                                                                                 \
    for (const jsi_edge_sum *edge = (epoch)->omp_edge_count ? (epoch)->edges.items + (epoch)->edges.count : NULL;      \
         edge && edge < (epoch)->edges.items + (epoch)->edges.count + (epoch)->omp_edge_count; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Whether the run was made with --openmp. */
bool jsi_has_openmp(const jsi_job *job);
