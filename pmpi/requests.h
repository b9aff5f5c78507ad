/* What the requests in flight, and matched messages, stand for. MPI reuses handles at once, so an entry is simply
 * overwritten by the next request that gets its handle, and the table never needs more than the most that were in
 * flight together. Past its size entries are lost, which leaves messages unmatched in a trace but no count wrong. */
#pragma once

#include "base/hash.h"
#include "pmpi/comms.h"

#pragma GCC visibility push(hidden)

typedef enum { JSI_REQUEST_NONE, JSI_REQUEST_SEND, JSI_REQUEST_RECEIVE, JSI_REQUEST_COLLECTIVE } jsi_request_kind;

typedef struct {
    uint64_t key;
    union {
        jsi_peer *peer; /* null until a wildcard's sender is known */
        const jsi_comm *comm;
    };
    uint64_t bytes;
    MPI_Comm handle;
    uint64_t padding; /* to a cache line */
    uint32_t id, number;
    int32_t world_rank, tag;
    uint8_t kind;
    bool in_doubt; /* only its status can say which message it got, if any */
} jsi_request;

enum { JSI_REQUEST_BITS = 12, JSI_MAX_PROBES = 8 };

extern jsi_request jsi_requests[1 << JSI_REQUEST_BITS];
extern uint32_t jsi_requests_in_doubt;

JSI_INLINE uint64_t jsi_request_key(MPI_Request handle) { return (uintptr_t)handle << 1 | 1; }
JSI_INLINE uint64_t jsi_message_key(MPI_Message handle) { return ((uintptr_t)handle + 1) << 1; }

JSI_INLINE jsi_request *jsi_probe_requests(uint64_t key, unsigned step) {
    return &jsi_requests[(jsi_quick_slot((uint32_t)key, JSI_REQUEST_BITS) + step) % JSI_COUNT(jsi_requests)];
}

JSI_INLINE jsi_request *jsi_find_request(uint64_t key) {
    for (unsigned step = 0; step < JSI_MAX_PROBES; step++) {
        uint64_t found = JSI_LOAD(jsi_probe_requests(key, step)->key);
        if (found == key) return jsi_probe_requests(key, step);
        if (!found) break;
    }
    return NULL;
}

/* Marks an entry as finished. */
JSI_INLINE void jsi_settle_request(jsi_request *entry) {
    JSI_STORE(entry->kind, JSI_REQUEST_NONE);
    if (JSI_LOAD(entry->in_doubt) && JSI_TAKE(entry->in_doubt)) JSI_SHARED_ADD(jsi_requests_in_doubt, -1);
}

jsi_request *jsi_claim_request(uint64_t key);

/* Open MPI and MPICH hand out one shared request for every small send that is already complete, so two threads may
 * write one entry at once. The stores are atomic, and a mixed entry is that of a finished send either way. */
JSI_INLINE void jsi_put_request(uint64_t key, jsi_request value) {
    jsi_request *entry = jsi_probe_requests(key, 0);
    if (JSI_UNLIKELY(JSI_GLANCE(entry->key) != key || JSI_GLANCE(entry->in_doubt))) entry = jsi_claim_request(key);
    JSI_STORE(entry->peer, value.peer);
    JSI_STORE(entry->bytes, value.bytes);
    JSI_STORE(entry->id, value.id);
    JSI_STORE(entry->number, value.number);
    JSI_STORE(entry->world_rank, value.world_rank);
    JSI_STORE(entry->tag, value.tag);
    JSI_STORE(entry->kind, value.kind);
    if (JSI_LIKELY(!value.in_doubt)) return;
    JSI_STORE(entry->handle, value.handle);
    JSI_STORE(entry->in_doubt, true);
    JSI_SHARED_ADD(jsi_requests_in_doubt, 1);
}

/* Moves an entry out of the table. Its kind is JSI_REQUEST_NONE if there was none. */
jsi_request jsi_take_request(uint64_t key);
/* The same, but leaves it there. */
jsi_request jsi_peek_request(uint64_t key);

void jsi_forget_request(const MPI_Request *request);
void jsi_doubt_request(const MPI_Request *request);

/* Persistent requests are all kept, since each start must be counted. */
void jsi_keep_request(MPI_Request handle, jsi_request value);
/* Null for one that is not persistent. */
jsi_request *jsi_kept_request(MPI_Request handle);
void jsi_move_request(uint64_t old_key, MPI_Request handle);
void jsi_free_request(const MPI_Request *request);

#pragma GCC visibility pop
