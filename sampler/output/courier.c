#include "sampler/output/courier.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "sampler/notes.h"
#include "sampler/output/host_files.h"
#include "sampler/output/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool jsi_courier_open(jsi_courier *courier, const char *folder, bool serial) {
    if (serial && access(folder, F_OK) != 0) return false;
    for (unsigned generation = 1;; generation++) {
        jsi_generation_folder(folder, generation, courier->folder);
        jsi_host_stem(courier->folder, courier->stem);
        if (!jsi_host_log_is_taken(courier->stem, &courier->outbox->header)) break;
        /* The same process wrote this, as a script that has since become the program. */
        if (serial && courier->outbox->header.rank_count == 1) {
            jsi_remove_serial_run(folder);
            break;
        }
    }
    if (jsi_make_folders(courier->folder)) return true;
    if (courier->outbox->header.rank == 0)
        jsi_say("warning: cannot make %s: %m. The program goes on unmeasured", courier->folder);
    return false;
}

/* An abstract address, which needs no file and vanishes with its writer. */
static struct sockaddr_un address_of(const jsi_courier *courier) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    jsi_print(address.sun_path + 1, sizeof address.sun_path - 1, "jsi-%u-%016" PRIx64 "-%d", geteuid(),
              jsi_hash_text(courier->stem, 0), courier->alone ? getpid() : 0);
    return address;
}

static int new_socket(void) { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

static void become_writer(jsi_courier *courier, const struct sockaddr_un *address) {
    int listener = new_socket();
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) == 0 && listen(listener, SOMAXCONN) == 0)
        jsi_host_writer_start(&courier->writer, listener, courier->stem);
    else
        close(listener);
}

static void disconnect(jsi_courier *courier) {
    if (courier->connected) close(courier->socket);
    courier->connected = false;
    courier->sent_bytes = 0;
}

static bool try_to_connect(jsi_courier *courier, const struct sockaddr_un *address) {
    courier->socket = new_socket();
    courier->connected = connect(courier->socket, (const struct sockaddr *)address, sizeof *address) == 0;
    if (!courier->connected) close(courier->socket);
    if (courier->connected && !jsi_is_own_socket(courier->socket)) {
        courier->alone = true;
        disconnect(courier);
    }
    return courier->connected;
}

static void find_writer(jsi_courier *courier) {
    struct sockaddr_un address = address_of(courier);
    if (try_to_connect(courier, &address) || courier->writer.running) return;
    address = address_of(courier);
    become_writer(courier, &address);
    try_to_connect(courier, &address);
}

/* False if the writer has gone. */
static bool exchange(jsi_courier *courier) {
    jsi_buffer *chunks = &courier->outbox->chunks;
    uint32_t confirmed_bytes = 0;
    ssize_t done;
    while ((done = recv(courier->socket, &confirmed_bytes, sizeof confirmed_bytes, 0)) == sizeof confirmed_bytes &&
           confirmed_bytes <= courier->sent_bytes) {
        jsi_outbox_remove(courier->outbox, confirmed_bytes);
        courier->sent_bytes -= confirmed_bytes;
    }
    if (done >= 0 || errno != EAGAIN) return false;
    if (!jsi_courier_is_behind(courier)) return true;
    done =
        send(courier->socket, chunks->items + courier->sent_bytes, chunks->count - courier->sent_bytes, MSG_NOSIGNAL);
    if (done > 0) courier->sent_bytes += (size_t)done;
    return done >= 0 || errno == EAGAIN;
}

bool jsi_courier_deliver(jsi_courier *courier, size_t backlog_bytes, uint64_t deadline_ns) {
    const int quick_attempts = 2;
    for (int attempt = 1; courier->outbox->chunks.count; attempt++) {
        if (!courier->connected) find_writer(courier);
        if (courier->connected && !exchange(courier)) disconnect(courier);
        if (!courier->connected && attempt < quick_attempts) continue;
        if (courier->outbox->chunks.count <= backlog_bytes) break;
        uint64_t now_ns = jsi_now_ns();
        if (now_ns >= deadline_ns) return false;
        struct pollfd wanted = {courier->connected ? courier->socket : -1, POLLIN, 0};
        if (jsi_courier_is_behind(courier)) wanted.events |= POLLOUT;
        struct timespec pause = jsi_timespec(courier->connected ? deadline_ns - now_ns : JSI_MS);
        ppoll(&wanted, 1, &pause, NULL);
    }
    return true;
}

bool jsi_courier_close(jsi_courier *courier, uint64_t deadline_ns) {
    disconnect(courier);
    return jsi_host_writer_stop(&courier->writer, deadline_ns);
}
