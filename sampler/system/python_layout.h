/* Where CPython keeps its frames. These structures are private to it and hold still only within a minor version, so
 * they are read through the kernel and checked, and a version that is not listed is left alone. */
#pragma once

#include "base/basics.h"

enum { JSI_PYTHON_NONE = -1 };

/* Offsets in bytes. */
typedef struct {
    int minor;
    int frame_holder; /* in the thread state: a pointer to what holds the next, or JSI_PYTHON_NONE for itself */
    int current_frame;
    int caller, code, position; /* in a frame */
    int position_bytes;         /* of the unit of an index; 0 where the position is a pointer */
    int entry_flag, owner;      /* which tells where the C function that runs frames was entered */
    int name, file, first_line, line_table, instructions; /* in a code object */
    int ascii_text, other_text;                           /* in a string */
    int gc_offset_at, collecting_offset_at;               /* in the table that newer versions keep for debuggers */
} jsi_python_layout;

typedef struct {
    const jsi_python_layout *layout; /* null where there is no Python, or it is not known */
    const char *version;             /* null where there is none */
    bool is_the_program;             /* and not embedded in one */
    uintptr_t code_type, runtime, loop_begin, loop_end;
    int (*is_initialized)(void);
    void *(*own_state)(void);
} jsi_python_runtime;

extern jsi_python_runtime jsi_python;

/* On a thread of the program, while no helper runs. */
void jsi_find_python_layout(void);

static inline bool jsi_python_runs(void) {
    return jsi_python.version && (jsi_python.is_the_program || jsi_python.is_initialized());
}
