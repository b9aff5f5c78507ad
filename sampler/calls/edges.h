/* The bounded tables of threads and edges. Entries are only ever added, so anyone may read them without a lock. */
#pragma once

#include "sampler/calls/calls.h"
#include "sampler/calls/functions.h"
#include "sampler/unwind/names.h"

/* An edge costs the rank about 800 bytes in all, and a thread 12 KiB. docs/safety.md adds up the memory. */
enum { JSI_MAX_EDGES = 2000, JSI_MAX_THREADS = 64 };

/* Between two failed polls, less than this is only the loop itself. */
enum { JSI_IDLE_GAP_NS = 2000 };

/* Repeated polls are timed at most this often per epoch and edge, whatever the budget. */
enum { JSI_MAX_TIMED_POLLS = 500 };

/* The calls to one function that found no room for an edge, or for their thread. All threads add to it. */
typedef struct {
    uint32_t site;
    uint64_t count, bytes, call_ticks, compute_ticks;
} jsi_spill;

/* Lets calls be counted from now on: MPI's too, unless `wrappers` is null. It may be called again. */
JSI_EXPORT void jsi_edges_start(const jsi_wrappers *wrappers);
bool jsi_edges_are_counted(void);

/* Threads, newest first. One that has ended stays in the list, and the next new thread takes its place. */
JSI_EXPORT jsi_thread *jsi_first_thread(void);
#define JSI_EACH_THREAD(thread) for (jsi_thread * (thread) = jsi_first_thread(); (thread); (thread) = (thread)->next)

size_t jsi_edge_count(void);
jsi_edge *jsi_edge_at(size_t index);

/* The edge that a place is part of, or null at a thread's start. */
jsi_edge *jsi_edge_of(const jsi_place *place);

/* Null until a call has spilled. */
jsi_spill *jsi_spills(void);
/* Null if the function cannot be given a site. */
JSI_EXPORT jsi_spill *jsi_spill_for(unsigned function);

/* For overflow.c: the entry that its threads share, and the frame of the call that this one is in, or 0. */
extern jsi_thread *jsi_overflow_entry;
extern __thread uintptr_t jsi_overflow_frame __attribute__((tls_model("initial-exec")));

/* Whether a frame is deeper on the same stack. One that is much further down is on another, as a coroutine's is. */
static inline bool jsi_lies_below(uintptr_t frame, uintptr_t outer_frame) {
    const uintptr_t deepest_bytes = 1 << 20;
    return frame < outer_frame && outer_frame - frame < deepest_bytes;
}

/* Sends each thread's next call down the slow path, where it finds out that measuring has stopped. */
void jsi_forget_likely_edges(void);

/* Whether the edge stands in for a call made while measuring is stopped. */
static inline bool jsi_is_unmeasured(const jsi_edge *edge) { return !JSI_LOAD(edge->places[JSI_IN_CALL].site); }

/* The frames of the call that `thread` is making. Needs the names' lock, and is valid while that is held. */
const jsi_frames *jsi_frames_of_call(const jsi_thread *thread, uintptr_t return_address);
