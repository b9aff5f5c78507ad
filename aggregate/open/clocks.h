/* Puts all ranks on one time axis. Ranks leave a marked collective together, so the difference between two hosts'
 * times for a mark is the difference between their clocks, give or take the collective's own spread. */
#pragma once

#include "aggregate/run/job.h"

/* Reads the marks, and sets the hosts' offset and drift. Returns the Unix time from which those count. All that it
 * finds must be kept by the index (aggregate/run/index.c), which stands in for it. */
uint64_t jsi_compare_clocks(jsi_job *job);

/* Sets each rank's start, end and clock rate, and the job's start and end. Offsets then count from that start. */
void jsi_align_clocks(jsi_job *job, uint64_t base_ns);
