/* Copies where a thread stands in Python, without the interpreter's lock. The thread must stand still: it is the
 * caller, in a signal handler, or it sleeps. */
#pragma once

#include "base/basics.h"

enum { JSI_MAX_PYTHON_DEPTH = 96, JSI_PYTHON_SCRATCH_BYTES = 4096 };

typedef struct {
    struct {
        uintptr_t code;
        int32_t position_bytes;
        bool is_entry;              /* the outermost of those that one call of the interpreter's loop runs */
    } frames[JSI_MAX_PYTHON_DEPTH]; /* the innermost first */
    uint32_t depth;
    bool whole, collects_garbage;
} jsi_python_moment;

/* On the main thread, and safe in a signal handler. */
void jsi_note_main_python_thread(void);

/* Of the main thread, or else of the caller, to a depth of at most JSI_MAX_PYTHON_DEPTH. Safe in a signal handler, but
 * for errno. */
void jsi_copy_python_moment(bool of_main, uint32_t depth, uint8_t scratch[JSI_PYTHON_SCRATCH_BYTES],
                            jsi_python_moment *moment);
