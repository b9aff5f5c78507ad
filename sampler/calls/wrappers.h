/* What the MPI wrappers tell the recorder about themselves. */
#pragma once

#include "sampler/calls/calls.h"

/* What a call that has not returned is waiting for. */
typedef enum { JSI_AWAITS_NOTHING, JSI_AWAITS_PEER, JSI_AWAITS_REQUESTS, JSI_AWAITS_MEMBERS } jsi_awaits;

typedef struct {
    const char *name;
    jsi_call_kind kind;
    uint32_t site_flags;
    jsi_awaits awaits;
} jsi_function;

/* Each thread has room for them, since it may make the calls of another library before MPI starts. */
enum { JSI_WRAPPERS_STATE_BYTES = 8 << 10 };

/* What the recorder needs to know of the wrappers. It must stay valid. */
typedef struct {
    const jsi_function *functions;
    /* On the helper, and so without calling MPI: fills in the collectives and the awaited peers. */
    void (*describe)(const jsi_thread *thread, jsi_awaits awaits, jsi_state *state);
    /* Called once, when the table of threads is full: see sampler/calls/overflow.h. */
    void (*start_overflow)(void);
} jsi_wrappers;
