/* Takes the outbox to the host's writer. The first rank of a host to get there becomes the writer, and when that ends,
 * the first to notice takes over and all send again what was not confirmed. */
#pragma once

#include "sampler/output/host_writer.h"
#include "sampler/output/outbox.h"

/* Fill in `outbox` and zero the rest. */
typedef struct {
    jsi_outbox *outbox;
    char folder[PATH_MAX], stem[PATH_MAX];
    int socket;
    bool connected, alone;
    size_t sent_bytes;
    jsi_host_writer writer;
} jsi_courier;

/* Settles on `folder`, or on a later generation if it holds another run. The folder of a `serial` run is not made
 * again once it has been removed. False if there is nowhere to write. */
bool jsi_courier_open(jsi_courier *courier, const char *folder, bool serial);

/* Sends what it can. Waits, until a deadline on the steady clock, while more than `backlog_bytes` are unconfirmed. */
bool jsi_courier_deliver(jsi_courier *courier, size_t backlog_bytes, uint64_t deadline_ns);

/* Whether some of the outbox has not even been sent. */
static inline bool jsi_courier_is_behind(const jsi_courier *courier) {
    return courier->sent_bytes < courier->outbox->chunks.count;
}

/* False if the writer is stuck, in which case `courier` must stay where it is. */
bool jsi_courier_close(jsi_courier *courier, uint64_t deadline_ns);
