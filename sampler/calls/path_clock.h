/* The clock of --critical-path: the length of the longest path that ends here. It is the rank's own time plus a lift,
 * which rises when a longer path comes in from another rank. pmpi/path/ carries it between ranks. */
#pragma once

#include "format/critical_path.h"

typedef struct {
    uint64_t ns[JSI_MEASURES];
} jsi_lengths;

/* For a recorder that knows the rank's threads. `measure` is called on a thread that is in an MPI call, the last time
 * in MPI_Finalize. It sets [JSI_USEFUL] and [JSI_OUTSIDE_OPENMP] to the longest paths within this process that lead
 * to that thread, since the recording began. Without it the first is the time outside MPI, and the second,
 * under --openmp, all time. */
JSI_EXPORT void jsi_measure_threads_with(void (*measure)(jsi_lengths *own));

/* For the same recorder: the calling thread's time in MPI so far, and whether the wrappers keep the clock. */
JSI_EXPORT uint64_t jsi_path_thread_mpi_ns(void);
JSI_EXPORT bool jsi_path_has_begun(void);

/* ---- For the wrappers, from one thread at a time ---- */

JSI_EXPORT void jsi_path_begin(void);
JSI_EXPORT void jsi_path_enter_mpi(void);
JSI_EXPORT void jsi_path_leave_mpi(void);

/* The rest only inside a call. */
JSI_EXPORT jsi_lengths jsi_path_own(void);
JSI_EXPORT jsi_lengths jsi_path_length(void);
/* Since the rank last computed. */
JSI_EXPORT uint64_t jsi_path_waited_ns(void);
/* A path of `length` led to the moment at which the rank's own time was `own`. That may be some time ago. */
JSI_EXPORT void jsi_path_join(const jsi_lengths *length, const jsi_lengths *own);
JSI_EXPORT void jsi_path_count(uint64_t followed, uint64_t missed);
