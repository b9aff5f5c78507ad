/* The call path of any thread at any moment, for recorders that are entered from outside MPI's wrappers. */
#pragma once

#include "base/basics.h"

/* Names the calling thread's frames from the one that `return_address` is in. It is JSI_PATH_PARTIAL if the names are
 * not to be had, since the thread may be inside the loader. Unless `may_ask_libc`, it keeps out of the C library's
 * record of the thread, whose lock is held across some of that library's allocations. May change errno. */
JSI_EXPORT uint32_t jsi_path_here(uintptr_t return_address, bool may_ask_libc);

/* Whether the calling thread is the recorder's, or is in the middle of naming something. */
JSI_EXPORT bool jsi_is_tool_at_work(void);

/* Where the calling thread's stack lies. Both are 0 if that is not known. */
JSI_EXPORT void jsi_find_stack(uintptr_t *low, uintptr_t *high);
