/* Finds slow OpenMP threads. Each thread goes through the same diagnosis as a rank, with its barriers for MPI calls
 * and its team for peers. */
#pragma once

#include "aggregate/diagnosis/findings.h"

/* Names the thread in those findings that one thread accounts for, and adds the findings that only threads show. */
void jsi_add_slow_threads(jsi_job *job, jsi_examined *work, uint32_t rank_count, double least_ns,
                          jsi_findings *findings);

/* Whether a sample is of the thread that an episode is about. True for an episode of a whole rank. */
bool jsi_is_episodes_thread(const jsi_episode *episode, const jsi_sample *sample);
