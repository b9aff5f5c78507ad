/* Reads the Python stack through functions that are looked up by name, so that one build serves CPython 3.9 and all
 * later versions. All but the first need the interpreter's lock, and may run its garbage collector. */
#pragma once

#include "sampler/unwind/names.h"

/* False in a process without such a Python. Call it once. */
bool jsi_find_python(void);

/* May be called without the lock. */
bool jsi_python_is_held(void);

/* The same for the same `depth` innermost calls. 0 where there is no stack, or this is no time to read it. */
uint64_t jsi_python_stack_key(uint32_t depth);

/* Names those calls, and keeps their code alive so that no other gets their key. Returns how many it named. */
uint32_t jsi_name_python_stack(uint32_t depth, jsi_raw_frame *frames, bool *whole);
