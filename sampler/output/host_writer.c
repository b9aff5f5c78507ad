#include "sampler/output/host_writer.h"

#include "sampler/core/process.h"
#include "sampler/output/host_files.h"
#include "sampler/system/usage.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Ranks save at the same moments, so a short wait gathers them all into one write. */
static const uint64_t GATHER_NS = 20 * JSI_MS, MIN_GAP_NS = 150 * JSI_MS;
enum { WRITE_AT_BYTES = 384 << 10, READ_BYTES = 16 << 10, OWN_FILES = 1 };

typedef struct {
    int socket;
    jsi_buffer incoming;
    uint32_t rank, unconfirmed_bytes;
    bool finished;
} client;

typedef struct {
    int listener;
    jsi_host_files files;
    JSI_ARRAY(client) clients;
    JSI_ARRAY(struct pollfd) polled;
    uint64_t write_at_ns, written_at_ns, stop_at_ns, accept_at_ns;
} host_writer;

int jsi_local_socket(void) { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

bool jsi_is_own_socket(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static void accept_clients(host_writer *at, uint64_t now_ns) {
    int socket;
    while ((socket = accept4(at->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
        if (!jsi_is_own_socket(socket) || !JSI_TRY_PUSH(at->clients, (client){.socket = socket, .rank = UINT32_MAX}))
            close(socket);
    if (errno != EAGAIN) at->accept_at_ns = now_ns + JSI_S; /* out of descriptors, most likely */
}

/* False for anything that is not a chunk. */
static bool take_chunks(host_writer *at, client *from, uint64_t now_ns) {
    size_t used = 0;
    for (jsi_chunk_header header; from->incoming.count - used >= JSI_CHUNK_HEADER_BYTES;) {
        if (!jsi_chunk_read_header(from->incoming.items + used, &header)) return false;
        size_t size = JSI_CHUNK_HEADER_BYTES + header.stored_bytes;
        if (from->incoming.count - used < size) break;
        jsi_host_files_add(&at->files, &header, from->incoming.items + used);
        used += size;
        from->rank = header.rank;
        from->finished |= header.last;
        uint64_t due_ns =
            header.last ? now_ns + GATHER_NS / 2 : JSI_MAX(now_ns + GATHER_NS, at->written_at_ns + MIN_GAP_NS);
        at->write_at_ns = JSI_MIN(at->write_at_ns, due_ns);
    }
    from->unconfirmed_bytes += (uint32_t)used;
    from->incoming.count -= used;
    memmove(from->incoming.items, from->incoming.items + used, from->incoming.count);
    return true;
}

/* False when the client has gone. Its buffer lasts only while a chunk is under way, as a host may have many. */
static bool receive(host_writer *at, client *from, uint64_t now_ns) {
    if (!jsi_buffer_room(&from->incoming, READ_BYTES)) return false;
    jsi_buffer *incoming = &from->incoming;
    ssize_t got = recv(from->socket, incoming->items + incoming->count, incoming->capacity - incoming->count, 0);
    if (got <= 0) return got < 0 && errno == EAGAIN;
    incoming->count += (size_t)got;
    if (!take_chunks(at, from, now_ns)) return false;
    if (!incoming->count) {
        free(incoming->items);
        *incoming = (jsi_buffer){0};
    }
    return true;
}

static void dismiss(client *whom) {
    close(whom->socket);
    free(whom->incoming.items);
}

static void pass_on_request(host_writer *at) {
    jsi_rank_set ranks = {0};
    uint32_t word = JSI_TRACE_REQUEST | jsi_host_files_request(&at->files, &ranks);
    JSI_EACH (each, at->clients)
        if (jsi_rank_set_has(&ranks, each->rank)) send(each->socket, &word, sizeof word, MSG_NOSIGNAL);
    jsi_rank_set_free(&ranks);
}

static void write_and_confirm(host_writer *at) {
    jsi_host_files_write(&at->files);
    JSI_EACH (each, at->clients)
        if (each->unconfirmed_bytes && send(each->socket, &each->unconfirmed_bytes, sizeof(uint32_t), MSG_NOSIGNAL) > 0)
            each->unconfirmed_bytes = 0;
    jsi_host_files_share(&at->files);
    pass_on_request(at);
    at->written_at_ns = jsi_now_ns();
    at->write_at_ns = UINT64_MAX;
}

static bool wait_for_work(host_writer *at, uint64_t wake_ns) {
    uint64_t now_ns = jsi_now_ns();
    wake_ns = JSI_MIN(wake_ns, JSI_MIN(at->write_at_ns, at->stop_at_ns));
    bool accepting = now_ns >= at->accept_at_ns;
    if (!accepting) wake_ns = JSI_MIN(wake_ns, at->accept_at_ns);
    if (!JSI_RESERVE(at->polled, OWN_FILES + at->clients.count)) return false;
    at->polled.items[0] = (struct pollfd){accepting ? at->listener : -1, POLLIN, 0};
    at->polled.count = OWN_FILES;
    JSI_EACH (each, at->clients) at->polled.items[at->polled.count++] = (struct pollfd){each->socket, POLLIN, 0};
    struct timespec pause = jsi_timespec(jsi_minus_or_zero(wake_ns, now_ns));
    jsi_usage_of_writer_changed();
    return ppoll(at->polled.items, at->polled.count, wake_ns == UINT64_MAX ? NULL : &pause, NULL) >= 0 ||
           errno == EINTR;
}

/* False when it is time to stop. */
static bool serve(host_writer *at) {
    uint64_t now_ns = jsi_now_ns();
    size_t kept = 0;
    bool all_finished = true;
    for (size_t i = 0; i < at->clients.count; i++) {
        client *each = &at->clients.items[i];
        if (at->polled.items[OWN_FILES + i].revents && !receive(at, each, now_ns)) {
            dismiss(each);
            continue;
        }
        all_finished &= each->finished;
        at->clients.items[kept++] = *each;
    }
    at->clients.count = kept;
    if (at->polled.items[0].revents) accept_clients(at, now_ns);
    all_finished &= at->clients.count == kept;
    bool stopping = now_ns >= at->stop_at_ns || (all_finished && at->stop_at_ns != UINT64_MAX);
    bool due = stopping || all_finished || now_ns >= at->write_at_ns || at->files.waiting.count >= WRITE_AT_BYTES;
    if (due && at->write_at_ns != UINT64_MAX) write_and_confirm(at);
    return !stopping;
}

void jsi_write_for_host(int listener, const char *stem, jsi_writer_condition *keeps_writing, void *context) {
    host_writer at = {.listener = listener, .write_at_ns = UINT64_MAX, .stop_at_ns = UINT64_MAX};
    uint64_t wake_ns;
    jsi_host_files_open(&at.files, stem);
    do {
        if (!keeps_writing(context, &wake_ns) && at.stop_at_ns == UINT64_MAX) {
            wake_ns = 0;
            at.stop_at_ns = jsi_now_ns() + GATHER_NS;
        }
    } while (wait_for_work(&at, wake_ns) && serve(&at));
    /* In this order, a rank that finds the writer gone also finds the name and the files free. */
    jsi_host_files_close(&at.files);
    close(listener);
    JSI_EACH (each, at.clients) dismiss(each);
    free(at.clients.items);
    free(at.polled.items);
}
