/* What the tests of the recorder share: calls made as the wrappers make them, with no MPI. */
#pragma once

#include "sampler/calls/overflow.h"
#include "sampler/calls/peers.h"
#include "sampler/recorder.h"

enum { SEND, TEST };
enum { BYTES = 24 }; /* of a send */

static const jsi_function functions[] = {{"MPI_Send", JSI_CALL_SEND, 0, JSI_AWAITS_NOTHING},
                                         {"MPI_Test", JSI_CALL_POLL, 0, JSI_AWAITS_NOTHING}};

static inline void describe_nothing(const jsi_thread *thread, jsi_awaits awaits, jsi_state *state) {
    (void)thread, (void)awaits, (void)state;
}

static inline void do_nothing(void) {}

static const jsi_wrappers wrappers = {functions, describe_nothing, do_nothing};

static inline void call_in_crowd(unsigned function, uintptr_t frame) {
    if (!jsi_overflow_enter(frame)) return;
    jsi_overflow_returned();
    jsi_overflow_leave(function, function == SEND ? BYTES : 0);
}

__attribute__((noinline, unused)) static void make_call(unsigned function, bool fails) {
    jsi_call call;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (!jsi_enter(&call, function, function == TEST, (uintptr_t)__builtin_return_address(0), frame))
        return call_in_crowd(function, frame);
    jsi_returned(&call);
    if (fails) jsi_poll_failed(&call);
    if (function == SEND) call.bytes = BYTES;
    if (function == SEND && call.tracing)
        *jsi_trace_message(call.thread) = (jsi_message){.direction = JSI_SENT, .bytes = BYTES};
    jsi_leave(&call);
}
