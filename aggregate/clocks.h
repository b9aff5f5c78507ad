/* Puts all ranks on one time axis. Ranks leave a marked collective together, so the difference between two hosts'
 * times for a mark is the difference between their clocks, give or take the collective's own spread. */
#pragma once

#include "aggregate/job.h"

/* Sets the hosts' offset and drift, each rank's start, end and clock rate, and the job's start and end. */
void jsi_align_clocks(jsi_job *job);
