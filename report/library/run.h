/* What the parts of the reader library share. */
#pragma once

#include "aggregate/run/stream.h"

#include <setjmp.h>

#pragma GCC visibility push(default)
#include <jsi/read.h>
#pragma GCC visibility pop

struct jsi_read_run {
    jsi_scope scope;
    jsi_workers workers; /* the caller's thread alone, which a shortage of memory can leave by a jump */
    jsi_job *job;
    JSI_ARRAY(jsi_read_rank) ranks;
    JSI_ARRAY(jsi_read_frame *) frames;
    jsi_map frame_numbers; /* from 1 */
    bool is_broken;        /* such a jump has left it in no known state, so it is neither used nor freed */
};

extern _Thread_local jsi_error jsi_read_failure;
extern _Thread_local jmp_buf jsi_read_escape;

/* Returns at once for a run that is broken, and later if memory runs short. */
#define JSI_READ_RETURN_IF_SHORT(run, failure)                                                                         \
    if ((run)->is_broken) return jsi_read_is_short(run), (failure);                                                    \
    if (setjmp(jsi_read_escape)) return jsi_read_is_short(run), (failure)

void jsi_read_is_short(jsi_read_run *run);

/* The innermost frame of a path, or for a call that of the function. */
int32_t jsi_read_number_stack(jsi_read_run *run, uint64_t path_key, uint32_t sample_flags, const char *call);
