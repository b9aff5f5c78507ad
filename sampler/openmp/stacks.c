#include "sampler/openmp/stacks.h"

#include "sampler/core/process.h"

static const jsi_frames *frames_of(const jsi_omp_tally *region) {
    return region && jsi_omp_site(region) ? region->origin->frames : NULL;
}

static void append(jsi_frames *frames, const jsi_raw_frame *more, uint32_t count, bool whole) {
    uint32_t kept = JSI_MIN(count, JSI_MAX_DEPTH - frames->depth);
    memmove(frames->frames + frames->depth, more, kept * sizeof *more);
    frames->depth += kept;
    frames->whole = whole && kept == count;
}

void jsi_omp_hang_under(jsi_frames *frames, const jsi_omp_tally *region) {
    const jsi_frames *start = frames_of(region);
    uint32_t depth = frames->depth, outer = depth;
    while (outer > 0 && !jsi_omp_is_runtime(&frames->frames[outer - 1])) outer--;
    if (!start || !outer) return;
    frames->depth = outer;
    while (frames->depth > 1 && jsi_omp_is_runtime(&frames->frames[frames->depth - 1])) frames->depth--;
    if (region->flags & JSI_EDGE_LEADS)
        append(frames, frames->frames + outer, depth - outer, frames->whole);
    else
        append(frames, start->frames, start->depth, start->whole);
}

static jsi_omp_thread *thread_with(pid_t id) {
    JSI_EACH_OMP_THREAD (thread)
        if (JSI_LOAD(thread->id) == id) return thread;
    return NULL;
}

/* The first phase that ended after that time, or else the one that goes on. False if it has been overwritten. */
static bool phase_at(const jsi_omp_thread *thread, uint64_t time_ns, const jsi_omp_tally **region, bool *waiting) {
    *region = JSI_ACQUIRE(thread->region);
    *waiting = JSI_LOAD(thread->wait) || JSI_LOAD(thread->asked);
    uint64_t end = JSI_ACQUIRE(thread->phases_put), oldest = jsi_minus_or_zero(end, JSI_OMP_RING * 7 / 8), low = oldest;
    for (uint64_t high = end; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (jsi_time_of_ticks(JSI_LOAD(thread->phases[middle % JSI_OMP_RING].ended)) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == end) return true;
    const jsi_omp_phase *phase = &thread->phases[low % JSI_OMP_RING];
    uint16_t position = JSI_LOAD(phase->region);
    *region = position ? &thread->tallies[position - 1] : NULL;
    *waiting = JSI_LOAD(phase->waiting);
    return low > oldest || !oldest;
}

/* Short phases are not kept, so the stack has to bear a wait out: a waiting thread is in the runtime, or in the few
 * calls that the runtime makes to the C library. */
static bool may_be_waiting(const jsi_frames *frames, const jsi_frames *start) {
    const uint32_t library_depth = 5;
    uint32_t program = start && start->depth ? start->frames[0].module.id : UINT32_MAX;
    for (uint32_t i = 0; i < JSI_MIN(frames->depth, library_depth) && frames->frames[i].module.id != program; i++)
        if (jsi_omp_is_runtime(&frames->frames[i])) return true;
    return false;
}

/* The time in a callback goes to the runtime's function that made it. */
static void drop_callbacks(jsi_frames *frames) {
    for (uint32_t i = 1; i < frames->depth; i++) {
        if (!jsi_omp_is_runtime(&frames->frames[i])) continue;
        if (frames->frames[i - 1].module.name_key != (uint32_t)jsi_hash_text("libjsi-openmp.so", 0)) return;
        uint32_t count = frames->depth - i;
        frames->depth = 0;
        append(frames, frames->frames + i, count, frames->whole);
        return;
    }
}

void jsi_omp_revise_sample(pid_t id, jsi_sample *sample, jsi_frames *frames) {
    const jsi_omp_thread *thread = thread_with(id);
    const jsi_omp_tally *region = NULL;
    bool waiting = false;
    if (!id || !thread) return;
    if (id != jsi_self.main_thread) sample->thread = JSI_FIRST_OMP_SAMPLE_THREAD + thread->number;
    drop_callbacks(frames);
    if (!phase_at(thread, sample->time_ns, &region, &waiting)) return;
    const jsi_frames *start = frames_of(region);
    bool between_regions = !region && thread->number;
    if ((waiting || between_regions) && may_be_waiting(frames, start)) {
        sample->flags |= JSI_SAMPLE_IDLE;
        frames->frames[0] = (jsi_raw_frame){.offset = JSI_OMP_IDLE_OFFSET};
        frames->depth = 1;
        frames->whole = true;
        if (start) append(frames, start->frames, start->depth, start->whole);
    } else {
        jsi_omp_hang_under(frames, region);
    }
}
