/* How the OpenMP threads fare on their cores: CPU time, run delay, the probe, and binding. For the helper. */
#pragma once

#include "sampler/openmp/threads.h"

static inline jsi_edge_sum jsi_omp_edge(const jsi_omp_thread *thread, jsi_omp_kind kind, uint32_t site, uint64_t count,
                                        double work_ns, double wait_ns) {
    return (jsi_edge_sum){.from = thread->number,
                          .site = site,
                          .flags = JSI_EDGE_OPENMP | (uint32_t)kind << JSI_EDGE_KIND_SHIFT,
                          .count = count,
                          .timed = count,
                          .compute_ns = work_ns,
                          .timed_ns = work_ns,
                          .call_ns = wait_ns};
}

/* Adds edges for the threads that were `active` in the epoch, by number, and warns if they are bound to too few cores.
 */
void jsi_omp_watch_cores(const bool *active, jsi_epoch *epoch);

/* For a new recording, whose helper has other descriptors. */
void jsi_omp_forget_cores(void);
