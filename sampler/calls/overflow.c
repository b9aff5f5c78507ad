#include "sampler/calls/overflow.h"

#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static __thread struct { uint64_t began, ended; } own __attribute__((tls_model("initial-exec")));

bool jsi_overflow_enter(uintptr_t frame) {
    if (jsi_locals.thread->in_use || jsi_lies_below(frame, jsi_overflow_frame)) return false;
    jsi_overflow_frame = frame;
    own.began = jsi_ticks();
    return true;
}

jsi_call jsi_overflow_returned(void) {
    jsi_thread *thread = JSI_ACQUIRE(jsi_overflow_entry);
    own.ended = jsi_ticks();
    pthread_mutex_lock(&lock);
    return (jsi_call){.thread = thread, .edge = &thread->spill};
}

void jsi_overflow_leave(unsigned function, uint64_t bytes) {
    pthread_mutex_unlock(&lock);
    int saved_errno = errno;
    jsi_spill *spill = jsi_is_measuring() ? jsi_spill_for(function) : NULL;
    if (spill) {
        JSI_SHARED_ADD(spill->bytes, bytes);
        JSI_SHARED_ADD(spill->call_ticks, jsi_minus_or_zero(own.ended, JSI_MAX(own.began, jsi_started_at_ticks())));
        JSI_SHARED_ADD(spill->count, 1);
    }
    jsi_overflow_frame = 0;
    errno = saved_errno;
}
