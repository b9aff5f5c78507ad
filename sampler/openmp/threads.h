/* The OpenMP threads, and what each has spent in each construct. A thread only ever adds to its own tallies, and the
 * helper takes differences. Neither is ever freed, so anyone may read them without a lock. Times are ticks. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"
#include "format/openmp.h"
#include "sampler/calls/regions.h"
#include "sampler/system/counters.h"
#include "sampler/unwind/names.h"

#include <sys/types.h>

enum {
    JSI_OMP_TALLIES = 512,   /* of a thread */
    JSI_OMP_INDEX_BITS = 10, /* so that the index is at most half full */
    JSI_OMP_CALLERS = 4,     /* that tell two ways to a region apart */
    JSI_OMP_SCOPES = 24,
    JSI_OMP_LOCKS = 8,
    JSI_OMP_RING = 4096,
};

typedef struct jsi_omp_tally jsi_omp_tally;

/* Of the longest paths of work: outside MPI, and with it. */
typedef struct {
    int64_t useful, with_mpi;
} jsi_omp_lengths;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps threads out of each other's cache lines */
struct jsi_omp_tally {
    uint64_t key, count, work, wait;
    double squares;      /* of a step's work */
    jsi_omp_tally *join; /* of a parallel region */
    uint32_t recording;  /* in which it was last named */
    jsi_omp_kind kind;
    uint32_t flags, caller_count;
    struct {
        const uintptr_t *slot; /* on the stack */
        uintptr_t return_address;
    } callers[JSI_OMP_CALLERS];

    /* What other threads read is in cache lines that passes leave alone. */
    _Alignas(64) jsi_omp_tally *origin; /* has the sites: itself, or that of whoever began the region or task */
    uint32_t site, join_site, sites_recording;
    jsi_frames *frames; /* of a parallel region's origin, under the names' lock */
    /* Where a region's threads leave their paths: at the fork, and at barriers in turn, since a quick thread may reach
     * the next before a slow one has left the last. */
    jsi_omp_lengths fork, barriers[2];
    uint64_t metered, counters[JSI_MAX_COUNTERS];

    /* The helper's: what it has passed on. */
    _Alignas(64) struct {
        uint64_t count, work, wait, metered, counters[JSI_MAX_COUNTERS];
        double squares;
    } seen;
};

/* A construct that the thread is in. */
typedef struct {
    jsi_omp_tally *tally;
    uint64_t began, measured, worked; /* the last two are the thread's by then */
    jsi_omp_tally *task;              /* that a parallel region interrupted */
    uintptr_t identity;               /* the code of a region, or a lock */
    bool traced;
    uint32_t barriers; /* that it has left in a region */
} jsi_omp_scope;

typedef struct {
    uint64_t began, ended;
    const jsi_omp_tally *tally;
    bool waiting;
} jsi_omp_span;

/* What a thread was doing up to a moment, for its samples. */
typedef struct {
    uint64_t ended;
    uint16_t region; /* among its tallies, from 1 */
    bool waiting;
} jsi_omp_phase;

typedef struct {
    uint64_t since;              /* its time up to here has been booked */
    uint64_t measured;           /* the same moment by jsi_measured_ticks */
    uint64_t worked, step_began; /* all its work, and what that was at the last barrier */
    uint64_t readings;           /* of the clock */
    jsi_omp_tally *region;       /* the outermost one */
    jsi_omp_tally *task, *wait;
    jsi_omp_tally *last_shared; /* the worksharing construct to which the next barrier may belong */
    uint64_t task_began, wait_began;
    uint64_t wait_before; /* what the barrier that it is at had by then */
    uint64_t asked;       /* when it asked for a lock that it does not have yet */
    jsi_omp_lengths lift;
    uint32_t depth, lock_count;
    bool probe_wanted, metering, in_use;
    uint64_t meterings, meterings_allowed;
    uint64_t spans_put, spans_allowed, spans_taken, spans_lost, phases_put;
    uint64_t probe_ticks, naming_ticks, meter_ticks;
    jsi_omp_scope scopes[JSI_OMP_SCOPES], locks[JSI_OMP_LOCKS];

    uint32_t number, tally_count;
    pid_t id;
    uintptr_t stack_low, stack_high;
    jsi_thread_counters counters;
    uint16_t index[1 << JSI_OMP_INDEX_BITS]; /* positions in `tallies`, from 1 */
    jsi_omp_tally spare;                     /* takes the passes that find no room */
    jsi_omp_tally tallies[JSI_OMP_TALLIES];
    jsi_omp_span spans[JSI_OMP_RING];
    jsi_omp_phase phases[JSI_OMP_RING];
} jsi_omp_thread;

typedef struct {
    uint32_t recording; /* counts them; 0 while there is none */
    uint32_t thread_limit;
    bool in_window, follows_path;
    uint64_t phase_ticks; /* a phase shorter than this counts as part of the next */
    uint64_t first_spans; /* what a thread that starts in this window is allowed */
    uintptr_t runtime_low, runtime_high;
    uint32_t runtime_key;                         /* its module's `name_key` */
    jsi_omp_thread *threads[JSI_MAX_OMP_THREADS]; /* by number; any may be null */
} jsi_omp_process;

extern jsi_omp_process jsi_omp;
extern __thread jsi_omp_thread *jsi_omp_self __attribute__((tls_model("initial-exec")));

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define JSI_EACH_OMP_THREAD(thread)                                                                                    \
    for (jsi_omp_thread * thread, **at = jsi_omp.threads; at < jsi_omp.threads + JSI_ACQUIRE(jsi_omp.thread_limit);    \
         at++)                                                                                                         \
        if ((thread = JSI_ACQUIRE(*at)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Gives the calling thread the first free number from `wanted` on. Null where there is no room. */
jsi_omp_thread *jsi_omp_adopt(uint32_t wanted);
void jsi_omp_release(jsi_omp_thread *thread);

/* What tells one construct from another. */
typedef struct {
    jsi_omp_kind kind;
    uint32_t flags;
    uintptr_t code;              /* the return address of the program's call to the runtime; may be 0 */
    uintptr_t frame;             /* where not 0, the callers above it count too */
    uint32_t team_size;          /* as asked for */
    const jsi_omp_tally *within; /* where `code` says nothing */
    jsi_omp_tally *origin;       /* in place of the last four */
} jsi_omp_construct;

/* The slow half of what follows. It keeps errno. */
jsi_omp_tally *jsi_omp_find_slowly(jsi_omp_thread *thread, uint64_t key, jsi_omp_construct construct);

static inline __attribute__((no_sanitize("address"))) bool jsi_omp_has_callers(const jsi_omp_tally *tally) {
    for (uint32_t i = 0; i < tally->caller_count; i++)
        if (*tally->callers[i].slot != tally->callers[i].return_address) return false;
    return true;
}

/* Never null. */
JSI_INLINE jsi_omp_tally *jsi_omp_find(jsi_omp_thread *thread, jsi_omp_construct construct) {
    uint64_t key = construct.code + (uintptr_t)construct.origin + (uintptr_t)construct.within +
                   (construct.frame + ((uint64_t)construct.team_size << 48)) * UINT64_C(0x9e3779b97f4a7c15) +
                   ((uint64_t)(construct.flags + construct.kind) << 56);
    for (uint32_t at = jsi_slot(key, JSI_OMP_INDEX_BITS), found; (found = thread->index[at % JSI_COUNT(thread->index)]);
         at++) {
        jsi_omp_tally *tally = &thread->tallies[found - 1];
        if (tally->key == key && jsi_omp_has_callers(tally) && tally->recording == JSI_LOAD(jsi_omp.recording))
            return tally;
    }
    return jsi_omp_find_slowly(thread, key, construct);
}

/* 0 until it has been named in this recording. */
uint32_t jsi_omp_site(const jsi_omp_tally *tally);
