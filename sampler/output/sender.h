/* Takes the queue to the host's writer. The first rank of a host to get there becomes the writer, and when that ends,
 * the first to notice takes over and all send again what was not confirmed. */
#pragma once

#include "sampler/output/host_writer.h"
#include "sampler/output/queue.h"

/* Fill in `queue` and zero the rest. */
typedef struct {
    jsi_queue *queue;
    char folder[PATH_MAX], stem[PATH_MAX];
    int socket;
    bool connected, alone;
    size_t sent_bytes;
    jsi_host_writer writer;
} jsi_sender;

/* Settles on `folder`, or on a later generation if it holds another run. The folder of a `serial` run is not made
 * again once it has been removed. False if there is nowhere to write. */
bool jsi_sender_open(jsi_sender *sender, const char *folder, bool serial);

/* Sends what it can. Waits, until a deadline on the steady clock, while more than `backlog_bytes` are unconfirmed. */
bool jsi_sender_deliver(jsi_sender *sender, size_t backlog_bytes, uint64_t deadline_ns);

/* Whether some of the queue has not even been sent. */
static inline bool jsi_sender_is_behind(const jsi_sender *sender) {
    return sender->sent_bytes < sender->queue->chunks.count;
}

/* False if the writer is stuck, in which case `sender` must stay where it is. */
bool jsi_sender_close(jsi_sender *sender, uint64_t deadline_ns);
