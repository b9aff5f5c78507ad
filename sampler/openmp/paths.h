/* --critical-path within a process. Each thread has the lengths of the longest paths that lead to it: its own work
 * plus a lift, which rises when a longer path comes in at a fork, a barrier or a lock. */
#pragma once

#include "sampler/openmp/threads.h"

/* ---- On the program's threads, when their time has just been booked ---- */

void jsi_omp_path_adopt(jsi_omp_thread *thread);

/* The thread leaves its lengths at a meeting, or takes the longest that were left there. */
void jsi_omp_path_give(const jsi_omp_thread *thread, jsi_omp_lengths *meeting);
void jsi_omp_path_take(jsi_omp_thread *thread, const jsi_omp_lengths *meeting);

void jsi_omp_path_lock(jsi_omp_thread *thread, uint64_t lock);
void jsi_omp_path_unlock(const jsi_omp_thread *thread, uint64_t lock);

/* ---- For the collector ---- */

/* Paths count from now on if `anew`, and otherwise from the recording's start. */
void jsi_omp_path_begin(bool anew);

/* Writes the clock of a program without MPI. */
void jsi_omp_path_summarise(jsi_buffer *out, uint64_t end_ns);
