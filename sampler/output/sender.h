/* Takes the queue to the host's writer. The first rank of a host to get there becomes the writer, and when that ends,
 * the first to notice takes over and all send again what was not confirmed. */
#pragma once

#include "sampler/output/file_thread.h"
#include "sampler/output/queue.h"

/* Fill in the first two and zero the rest. */
typedef struct {
    jsi_queue *queue;
    jsi_file_thread *files;
    int socket;
    bool connected, alone;
    size_t sent_bytes;
    uint32_t requested_ms; /* by `jsireport trace`, for the helper to take */
} jsi_sender;

/* Only once the folder is open. Sends what it can. Waits, until a deadline on the steady clock, while more than
 * `backlog_bytes` are unconfirmed. */
bool jsi_sender_deliver(jsi_sender *sender, size_t backlog_bytes, uint64_t deadline_ns);

/* Whether some of the queue has not even been sent. */
static inline bool jsi_sender_is_behind(const jsi_sender *sender) {
    return sender->sent_bytes < sender->queue->chunks.count;
}

void jsi_sender_disconnect(jsi_sender *sender);
