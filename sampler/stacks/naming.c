#include "sampler/stacks/naming.h"

#include "sampler/calls/edges.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/python/merge.h"

uint32_t jsi_thread_number(pid_t id) {
    const uint32_t first_without_calls = 1 << 12;
    JSI_EACH_THREAD(thread)
    if (JSI_LOAD(thread->in_use) && JSI_LOAD(thread->id) == (uint32_t)id) return thread->number;
    return id == jsi_self.main_thread ? 0 : first_without_calls + (uint32_t)(id - jsi_self.pid) % (1 << 22);
}

/* The copy of a stack may end before it reaches the wrapper. */
static bool is_cut_off_in_mpi(const jsi_frames *frames) {
    return !frames->whole && frames->depth && frames->frames[frames->depth - 1].module.is_mpi;
}

uint32_t jsi_name_stack(const jsi_raw_sample *raw, pid_t id, jsi_sample *sample) {
    static jsi_frames frames;
    jsi_names_lock();
    jsi_unwind_copy(&raw->stack, &frames);
    if (is_cut_off_in_mpi(&frames)) sample->flags |= JSI_SAMPLE_IN_MPI;
    if (raw->python) jsi_merge_python_frames(raw->python, &frames);
    jsi_extensions_revise_sample(id, sample, &frames);
    uint32_t path = jsi_name_path(&frames);
    jsi_names_unlock();
    if (jsi_has_wrapper_frame(&frames)) sample->flags |= JSI_SAMPLE_IN_MPI;
    return path;
}
