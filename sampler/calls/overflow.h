/* Overflow threads: those that find the table of threads full. They share one entry, which they lock only once the real
 * call has returned. Their calls are counted and timed by function, and are not traced. All of these keep errno. */
#pragma once

#include "sampler/calls/calls.h"

/* False if the call is no overflow thread's, or is made from inside another. Otherwise the next two must follow. */
JSI_EXPORT bool jsi_overflow_enter(uintptr_t frame);
/* When the real function has returned. Locks the shared entry. */
JSI_EXPORT jsi_call jsi_overflow_returned(void);
JSI_EXPORT void jsi_overflow_leave(unsigned function, uint64_t bytes);
