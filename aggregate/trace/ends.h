/* Names each end of a message or a collective, so that the ends that belong together get the same key. */
#pragma once

#include "aggregate/parallel/shuffle.h"
#include "aggregate/trace/calls.h"

/* What one call did to one message or collective. */
typedef struct {
    uint64_t key;
    jsi_traced_call call;
    uint64_t bytes;
    uint32_t communicator;
    int32_t peer, tag;
    uint32_t direction; /* a jsi_direction */
} jsi_end;

static inline bool jsi_is_collective_end(jsi_direction direction) {
    return direction == JSI_JOINED || direction == JSI_LEFT;
}

/* One rank's state. Zero it apart from the first three. */
typedef struct {
    jsi_shuffle *shuffle;
    const jsi_stream *stream;
    bool unbroken; /* as in jsi_coverage */

    jsi_map counts;            /* of the messages of each lane, and of each communicator and tag in it */
    jsi_map posts, renumbered; /* the keys of receives and sends in progress, by their recorded numbers */
    JSI_ARRAY(jsi_end) wildcards;
} jsi_ends;

/* Puts the ends of the present call in the shuffle. */
void jsi_put_ends(jsi_ends *ends, const jsi_calls *calls);
void jsi_ends_free(jsi_ends *ends);
