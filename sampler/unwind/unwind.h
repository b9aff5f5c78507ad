/* Turns registers and a stack into frames. Needs the names' lock, and is never called in a signal handler. */
#pragma once

#include "sampler/unwind/names.h"

/* For a function of the recorder's own library that counts a call, as MPI's wrappers do. */
#define JSI_WRAPS_CALLS __attribute__((noinline, section("jsi_calls")))

/* A thread at one moment. A register that is not known is 0. */
typedef struct {
    uintptr_t ip, sp, fp, link;
    const uint8_t *bytes; /* what the stack held from `sp` up */
    size_t size;
} jsi_thread_moment;

/* Call it before each lot of stacks that were copied since the previous lot. If a library was unloaded meanwhile,
 * another may now have its addresses, so frames in libraries that are new to us stay nameless in this lot. */
void jsi_unwind_begin_lot(void);
void jsi_unwind_copy(const jsi_thread_moment *stack, jsi_frames *frames);

/* The calling thread's frames from the one that `return_address` is in, or else from below the tool's. The thread's
 * stack lies between `stack_low` and `stack_high`, as far as the caller knows. */
JSI_EXPORT void jsi_unwind_here(uintptr_t return_address, uintptr_t stack_low, uintptr_t stack_high,
                                jsi_frames *frames);

/* False only if no wrapper of an MPI function is among those frames, for certain. */
bool jsi_may_be_under_wrapper(uintptr_t return_address, uintptr_t stack_low, uintptr_t stack_high);

/* Forgets the rules, which hold the numbers of modules. */
void jsi_unwind_reset(void);
