/* A stack as trees and flame graphs show it: from `main` or a thread's function, without the tool and the C library,
 * and with one frame for all that is inside MPI. */
#pragma once

#include "aggregate/symbols/symbols.h"

#define JSI_UNKNOWN_CALLERS "[callers unknown]"
#define JSI_TOOL_NAME "[JSI]"

typedef struct {
    const char *name;
    jsi_code_kind kind;
    const jsi_frame *frame; /* null for what is no function */
} jsi_shown_function;

typedef struct {
    jsi_shown_function frames[JSI_MAX_FRAMES + 3]; /* the outermost first */
    size_t count;
    bool partial; /* then the first frame is JSI_UNKNOWN_CALLERS */
} jsi_shown_stack;

void jsi_show_stack(const jsi_job *job, uint64_t path_key, uint32_t sample_flags, jsi_shown_stack *shown);

/* The same for stacks of the same functions. */
uint64_t jsi_shown_stack_key(const jsi_shown_stack *shown);
