/* Reads a rank's traced calls, inside a map. A loop of polls with no work between them becomes one long call. */
#pragma once

#include "aggregate/run/stream.h"

/* It travels in rows, and has no padding. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint64_t site;      /* its key */
    uint64_t useful_ns; /* the rank's traced time outside MPI so far */
    uint32_t rank, thread;
    uint32_t number; /* of its thread's calls and their messages before it */
    uint8_t kind;    /* a jsi_call_kind */
    bool nonblocking;
    bool whole; /* it is logged with all its messages, which an unselected rank's need not be */
    bool failed_poll;
} jsi_traced_call;

typedef struct {
    uint64_t key;
    jsi_call_kind kind;
    bool nonblocking;
    bool has_messages;  /* unlike Gloo's calls */
    bool single;        /* it waits for one message at most */
    bool takes_message; /* a probe after which no other call can get the message */
    double polling_ns;  /* before it, in loops that only poll, less that in loops that also work */
} jsi_call_site;

typedef struct {
    uint64_t key; /* its number */
    uint64_t end_ns, mpi_ns;
    uint32_t number; /* of its next call */
    bool polling;
} jsi_calling_thread;

typedef struct {
    /* The present call. */
    jsi_traced_call call;
    const jsi_call_site *site;
    const jsi_message *messages;
    size_t message_count;

    jsi_stream *stream;
    const jsi_record *batch;
    size_t next_event;
    JSI_ARRAY(jsi_call_site) sites; /* by id */
    jsi_table threads;
    jsi_calling_thread *thread;
    uint64_t traced_until_ns, untraced_ns, most_mpi_ns;
} jsi_calls;

/* Starts the stream over. */
void jsi_calls_open(jsi_calls *calls, jsi_stream *stream);
/* False at the end. A thread's calls come in order and never overlap. */
bool jsi_calls_next(jsi_calls *calls);
void jsi_calls_close(jsi_calls *calls);

/* How long a call was in progress before another one began. */
static inline uint64_t jsi_waited_ns(const jsi_traced_call *call, const jsi_traced_call *other) {
    return jsi_minus_or_zero(JSI_MIN(other->begin_ns, call->end_ns), call->begin_ns);
}
