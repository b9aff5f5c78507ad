#include "sampler/openmp/threads.h"

#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/openmp/paths.h"
#include "sampler/unwind/here.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Until the helper first comes by. */
enum { FIRST_METERINGS = 256 };

jsi_omp_process jsi_omp;
__thread jsi_omp_thread *jsi_omp_self __attribute__((tls_model("initial-exec")));

/* Mapped, so that only the pages that a thread comes to use take memory. */
static jsi_omp_thread *new_thread(uint32_t number) {
    jsi_omp_thread *made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED) return NULL;
    made->number = number;
    made->in_use = true;
    made->spare.kind = JSI_OMP_KINDS;
    made->spare.origin = made->spare.join = &made->spare;
    made->spans_allowed = JSI_LOAD(jsi_omp.first_spans);
    if (jsi_counter_count()) made->meterings_allowed = jsi_self.settings.budget > 0 ? FIRST_METERINGS : UINT64_MAX;
    return made;
}

static jsi_omp_thread *claim(uint32_t number) {
    jsi_omp_thread *present = JSI_ACQUIRE(jsi_omp.threads[number]), *made = present ? NULL : new_thread(number);
    if (present) return __atomic_exchange_n(&present->in_use, true, __ATOMIC_ACQ_REL) ? NULL : present;
    if (!made || __atomic_compare_exchange_n(&jsi_omp.threads[number], &present, made, false, __ATOMIC_ACQ_REL,
                                             __ATOMIC_ACQUIRE))
        return made;
    munmap(made, sizeof *made);
    return NULL;
}

static void raise_thread_limit(uint32_t limit) {
    uint32_t seen = JSI_LOAD(jsi_omp.thread_limit);
    while (seen < limit &&
           !__atomic_compare_exchange_n(&jsi_omp.thread_limit, &seen, limit, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

jsi_omp_thread *jsi_omp_adopt(uint32_t wanted) {
    static __thread bool refused __attribute__((tls_model("initial-exec")));
    if (refused) return NULL;
    int saved_errno = errno;
    jsi_omp_thread *thread = NULL;
    for (uint32_t number = wanted; !thread && number < JSI_MAX_OMP_THREADS; number++) thread = claim(number);
    refused = !thread;
    if (thread) {
        jsi_find_stack(&thread->stack_low, &thread->stack_high);
        JSI_STORE(thread->id, jsi_thread_id());
        JSI_STORE(thread->since, jsi_ticks());
        JSI_STORE(thread->measured, jsi_measured_ticks(thread->since));
        if (JSI_LOAD(jsi_omp.follows_path)) jsi_omp_path_adopt(thread);
        raise_thread_limit(thread->number + 1);
    } else {
        jsi_take_note(JSI_NOTE_DATA_LOST, "there was no room to record some OpenMP threads");
    }
    errno = saved_errno;
    return jsi_omp_self = thread;
}

void jsi_omp_release(jsi_omp_thread *thread) {
    jsi_thread_counters_close(&thread->counters);
    /* The next thread with this number has another stack. */
    for (uint32_t i = 0; i < thread->tally_count; i++)
        if (thread->tallies[i].caller_count) thread->tallies[i].key = 0;
    thread->depth = thread->lock_count = 0;
    thread->task = NULL;
    thread->metering = false;
    JSI_STORE(thread->region, NULL);
    JSI_STORE(thread->wait, NULL);
    JSI_STORE(thread->id, 0);
    jsi_omp_self = NULL;
    JSI_RELEASE(thread->in_use, false);
}
