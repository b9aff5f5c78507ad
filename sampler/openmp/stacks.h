/* Makes the stacks of OpenMP threads read as the program does. All of it needs the names' lock. */
#pragma once

#include "sampler/openmp/threads.h"

static inline bool jsi_omp_is_runtime(const jsi_raw_frame *frame) {
    return frame->module.id && frame->module.name_key == jsi_omp.runtime_key;
}

/* For a stack inside `region`, which may be null: takes out the runtime's frames that lead into the region, and puts
 * the code that started it under a worker's. */
void jsi_omp_hang_under(jsi_frames *frames, const jsi_omp_tally *region);

/* For the helper. Does that to a sample, or gives one in which the thread waited the idle frame. */
void jsi_omp_revise_sample(pid_t id, jsi_sample *sample, jsi_frames *frames);
