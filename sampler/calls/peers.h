/* The ranks that this one has talked to, and the sizes of its messages. */
#pragma once

#include "base/bytes.h"
#include "sampler/calls/calls.h"

typedef struct jsi_peer {
    uint64_t bytes; /* sent to it */
    uint64_t sent[JSI_LANES];
    uint32_t received[JSI_LANES];
    int32_t rank;
    bool selected;
    uint64_t written_messages, written_bytes; /* or left out */
    uint64_t stopped_messages, stopped_bytes; /* when measuring last stopped */
    struct jsi_peer *next;
} jsi_peer;

/* The wrappers' state for each thread starts with this. */
typedef struct {
    uint64_t sizes[64]; /* by the number of bits in the size */
} jsi_message_sizes;

JSI_INLINE void jsi_count_size(jsi_message_sizes *sizes, uint64_t bytes) {
    /* A double's exponent is quicker to get than the highest bit, which takes microcode on AMD's cores. */
    const union {
        double value;
        uint64_t bits;
    } size = {(double)(int64_t)(2 * bytes + 1)};
    JSI_ADD(sizes->sizes[((size.bits >> 52) + 1) % JSI_COUNT(sizes->sizes)], 1);
}

/* Takes a lock, and never fails: where memory is short, the answer is the peer JSI_UNKNOWN_PEER. */
JSI_EXPORT jsi_peer *jsi_peer_of(int32_t world_rank);

/* Leaves what is sent from now on out of the summaries, or counts it again. */
void jsi_count_traffic(bool on);

/* ---- For the helper ---- */

/* Sets `selected` on all peers for an interval, and says whether any is. */
bool jsi_select_peers(uint64_t interval);

/* Appends records of what was sent since the last time that `consume` was set. */
void jsi_summarise_traffic(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume);
