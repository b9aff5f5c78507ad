/* How to give a job's threads CPUs of their own, spelt for the launcher and the runtimes that it used. */
#pragma once

#include "aggregate/account/placement.h"
#include "report/view/text.h"

const char *jsi_placement_advice(const jsi_job *job, const jsi_shared_place *place);

/* `OMP_NUM_THREADS=2`, or for a program whose threads are its own, words that say so. */
jsi_cell jsi_thread_setting(const jsi_job *job, uint32_t threads);
