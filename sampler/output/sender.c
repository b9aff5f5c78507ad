#include "sampler/output/sender.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "sampler/output/host_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* An abstract address, which needs no file and vanishes with its writer. */
static struct sockaddr_un address_of(const jsi_sender *sender) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    jsi_print(address.sun_path + 1, sizeof address.sun_path - 1, "jsi-%u-%016" PRIx64 "-%d", geteuid(),
              jsi_hash_text(sender->files->to.stem, 0), sender->alone ? getpid() : 0);
    return address;
}

void jsi_sender_disconnect(jsi_sender *sender) {
    if (sender->connected) close(sender->socket);
    sender->connected = false;
    sender->sent_bytes = 0;
}

static bool try_to_connect(jsi_sender *sender, const struct sockaddr_un *address) {
    sender->socket = jsi_local_socket();
    sender->connected = connect(sender->socket, (const struct sockaddr *)address, sizeof *address) == 0;
    if (!sender->connected) close(sender->socket);
    if (sender->connected && !jsi_is_own_socket(sender->socket)) {
        sender->alone = true;
        jsi_sender_disconnect(sender);
    }
    return sender->connected;
}

static void find_writer(jsi_sender *sender) {
    struct sockaddr_un address = address_of(sender);
    if (try_to_connect(sender, &address)) return;
    address = address_of(sender);
    jsi_file_thread_listen(sender->files, &address);
    try_to_connect(sender, &address);
}

/* False if the writer has gone. */
static bool exchange(jsi_sender *sender) {
    jsi_buffer *chunks = &sender->queue->chunks;
    uint32_t confirmed_bytes = 0;
    ssize_t done;
    while ((done = recv(sender->socket, &confirmed_bytes, sizeof confirmed_bytes, 0)) == sizeof confirmed_bytes &&
           (confirmed_bytes <= sender->sent_bytes || confirmed_bytes & JSI_TRACE_REQUEST)) {
        if (confirmed_bytes & JSI_TRACE_REQUEST) {
            sender->requested_ms = confirmed_bytes & ~JSI_TRACE_REQUEST;
            continue;
        }
        jsi_queue_remove(sender->queue, confirmed_bytes);
        sender->sent_bytes -= confirmed_bytes;
    }
    if (done >= 0 || errno != EAGAIN) return false;
    if (!jsi_sender_is_behind(sender)) return true;
    done = send(sender->socket, chunks->items + sender->sent_bytes, chunks->count - sender->sent_bytes, MSG_NOSIGNAL);
    if (done > 0) sender->sent_bytes += (size_t)done;
    return done >= 0 || errno == EAGAIN;
}

bool jsi_sender_deliver(jsi_sender *sender, size_t backlog_bytes, uint64_t deadline_ns) {
    const int quick_attempts = 2;
    for (int attempt = 1; sender->queue->chunks.count; attempt++) {
        if (!sender->connected) find_writer(sender);
        if (sender->connected && !exchange(sender)) jsi_sender_disconnect(sender);
        if (!sender->connected && attempt < quick_attempts) continue;
        if (sender->queue->chunks.count <= backlog_bytes) break;
        uint64_t now_ns = jsi_now_ns();
        if (now_ns >= deadline_ns) return false;
        struct pollfd wanted = {sender->connected ? sender->socket : -1, POLLIN, 0};
        if (jsi_sender_is_behind(sender)) wanted.events |= POLLOUT;
        struct timespec pause = jsi_timespec(sender->connected ? deadline_ns - now_ns : JSI_MS);
        ppoll(&wanted, 1, &pause, NULL);
    }
    return true;
}
