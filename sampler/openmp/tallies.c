/* The slow half of jsi_omp_find: makes a thread's tally for a construct, and names it. */
#include "sampler/core/notes.h"
#include "sampler/openmp/stacks.h"
#include "sampler/openmp/threads.h"
#include "sampler/unwind/unwind.h"

#include <errno.h>

enum {
    /* Of all threads. Their edges then fill at most a third of a chunk. */
    MAX_TALLIES = 1 << 14,
    /* Recursion reaches one region in endless ways. Past these, callers are no longer told apart. */
    MAX_WAYS = 16,
    MAX_TALLIES_BY_CALLER = 3 * JSI_OMP_TALLIES / 4,
    /* How far up the stack callers are looked for. */
    SEARCHED_WORDS = 8192,
};
/* The holder of the names may be waiting for the loader's lock, and this thread may have that. */
static const uint64_t PATIENCE_NS = 200 * JSI_MS;

static size_t all_tallies;

uint32_t jsi_omp_site(const jsi_omp_tally *tally) {
    const jsi_omp_tally *origin = tally->origin;
    if (JSI_ACQUIRE(origin->sites_recording) != JSI_LOAD(jsi_omp.recording)) return 0;
    return tally->kind == JSI_OMP_JOIN ? JSI_LOAD(origin->join_site) : JSI_LOAD(origin->site);
}

/* Modules are loaded at whole pages. */
static bool returns_to(uintptr_t word, const jsi_raw_frame *frame) {
    const uintptr_t page_bytes = 4096, highest_address = (uintptr_t)1 << 48;
    return word > frame->offset && word < highest_address && (word - 1 - frame->offset) % page_bytes == 0;
}

/* Finds where the stack holds the return addresses of these frames, so that a later pass can tell without unwinding
 * whether it came the same way. */
__attribute__((no_sanitize("address"))) static void note_callers(const jsi_omp_thread *thread, jsi_omp_tally *tally,
                                                                 uintptr_t frame, const jsi_frames *frames) {
    if (frame < thread->stack_low || frame >= thread->stack_high) return;
    const uintptr_t *slot = (const uintptr_t *)frame;
    const uintptr_t *end = slot + JSI_MIN(SEARCHED_WORDS, (thread->stack_high - frame) / sizeof *slot);
    tally->caller_count = 0;
    for (uint32_t i = 0; i < frames->depth && tally->caller_count < JSI_OMP_CALLERS; i++, slot++) {
        while (slot < end && !returns_to(*slot, &frames->frames[i])) slot++;
        if (slot >= end) return;
        if (jsi_omp_is_runtime(&frames->frames[i])) continue;
        tally->callers[tally->caller_count].slot = slot;
        tally->callers[tally->caller_count++].return_address = *slot;
    }
}

static uint32_t name_site(jsi_omp_kind kind, const jsi_frames *frames) {
    uint32_t site = jsi_name_site(&(jsi_site){.function = jsi_omp_function(kind)}, frames);
    if (!site)
        jsi_take_note(JSI_NOTE_DATA_LOST, "the table of sites filled up, and some OpenMP constructs are missing");
    return site;
}

static void name(jsi_omp_thread *thread, jsi_omp_tally *tally, const jsi_omp_construct *construct) {
    static jsi_frames frames; /* too large for a small stack */
    if (!jsi_names_lock_within(PATIENCE_NS)) return;
    tally->recording = JSI_LOAD(jsi_omp.recording);
    if (tally->recording) {
        jsi_unwind_here(construct->code, thread->stack_low, thread->stack_high, &frames);
        note_callers(thread, tally, construct->frame, &frames);
        jsi_omp_hang_under(&frames, thread->region);
        JSI_STORE(tally->site, name_site(tally->kind, &frames));
        if (tally->kind == JSI_OMP_PARALLEL) {
            JSI_STORE(tally->join_site, name_site(JSI_OMP_JOIN, &frames));
            if (tally->frames || (tally->frames = malloc(sizeof frames))) *tally->frames = frames;
        }
        JSI_RELEASE(tally->sites_recording, tally->recording);
    }
    jsi_names_unlock();
}

static jsi_omp_tally *known_or_new(jsi_omp_thread *thread, uint64_t key, const jsi_omp_construct *construct) {
    uint32_t at = jsi_slot(key, JSI_OMP_INDEX_BITS), ways = 0;
    for (uint32_t found; (found = thread->index[at % JSI_COUNT(thread->index)]); at++) {
        jsi_omp_tally *tally = &thread->tallies[found - 1];
        if (tally->key != key) continue;
        if (++ways == MAX_WAYS) tally->caller_count = 0;
        if (jsi_omp_has_callers(tally)) return tally;
    }
    if (thread->tally_count == JSI_OMP_TALLIES || JSI_SHARED_ADD(all_tallies, 1) >= MAX_TALLIES) return NULL;
    jsi_omp_tally *tally = &thread->tallies[thread->tally_count];
    tally->key = key;
    tally->kind = construct->kind;
    tally->flags = construct->flags;
    tally->origin = construct->origin ? construct->origin : tally;
    thread->index[at % JSI_COUNT(thread->index)] = (uint16_t)(thread->tally_count + 1);
    JSI_RELEASE(thread->tally_count, thread->tally_count + 1);
    return tally;
}

jsi_omp_tally *jsi_omp_find_slowly(jsi_omp_thread *thread, uint64_t key, jsi_omp_construct construct) {
    if (construct.frame && thread->tally_count >= MAX_TALLIES_BY_CALLER) {
        construct.frame = 0;
        return jsi_omp_find(thread, construct);
    }
    int saved_errno = errno;
    jsi_omp_tally *tally = known_or_new(thread, key, &construct);
    if (!tally) {
        if (!JSI_LOAD(thread->spare.count))
            jsi_take_note(JSI_NOTE_DATA_LOST, "the table of OpenMP constructs filled up, and further ones are missing");
        tally = &thread->spare;
    } else if (construct.origin) {
        tally->recording = JSI_LOAD(jsi_omp.recording);
    } else {
        uint64_t began = jsi_ticks();
        name(thread, tally, &construct);
        JSI_ADD(thread->naming_ticks, jsi_minus_or_zero(jsi_ticks(), began));
    }
    errno = saved_errno;
    return tally;
}
