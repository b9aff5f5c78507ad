#include "sampler/output/host_files.h"

#include "base/file_system.h"
#include "base/say.h"
#include "base/text.h"
#include "format/request.h"
#include "format/scan.h"
#include "sampler/core/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void jsi_host_stem(const char *folder, char stem[PATH_MAX]) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *at = host; *at; at++)
        if (*at == '/' || *at <= ' ' || (at == host && *at == '.')) *at = '_';
    jsi_print(stem, PATH_MAX, "%s/%s", folder, host[0] ? host : "host");
}

static int open_beside(const char *stem, const char *suffix, int flags) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s%s", stem, suffix);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
}

static const char *tail_suffix(unsigned copy) { return copy ? JSI_TAIL_SUFFIX "1" : JSI_TAIL_SUFFIX "0"; }

static jsi_scan scan_of(int file) {
    struct stat about = {0};
    if (file >= 0) fstat(file, &about);
    return (jsi_scan){.file = file, .size_bytes = (uint64_t)about.st_size};
}

bool jsi_host_log_is_taken(const char *stem, const jsi_chunk_header *own) {
    /* The ranks of a job leave MPI_Init within moments of each other, and each writes within a second. */
    const uint64_t longest_start_ns = 600 * JSI_S, searched_bytes = 4 << 20;
    jsi_scan scan = scan_of(open_beside(stem, JSI_LOG_SUFFIX, O_RDONLY));
    jsi_chunk_header header;
    uint64_t stored_at;
    bool taken = false;
    while (!taken && scan.at < searched_bytes && jsi_scan_next(&scan, &header, &stored_at))
        taken = header.rank == own->rank || header.origin_unix_ns + longest_start_ns < own->origin_unix_ns;
    if (scan.file >= 0) close(scan.file);
    free(scan.window.items);
    return taken;
}

static void complain(jsi_host_files *files) {
    /* A folder that has vanished is the file thread's to tell of. */
    if (!files->complained && errno != ENOENT && errno != ESTALE)
        jsi_say("warning: cannot write %s%s: %m. The program goes on, but data is being dropped", files->stem,
                JSI_LOG_SUFFIX);
    files->complained = true;
}

/* Containers that share a host name but not its sockets each have a writer, and each needs files of its own. */
static void open_log(jsi_host_files *files, const char *stem) {
    for (unsigned copy = 0;; copy++) {
        jsi_print(files->stem, sizeof files->stem, copy ? "%s.%u" : "%s", stem, copy);
        files->log = open_beside(files->stem, JSI_LOG_SUFFIX, O_WRONLY | O_CREAT | O_APPEND);
        if (files->log < 0 || flock(files->log, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
        close(files->log);
    }
}

static void take_over_tails(jsi_host_files *files, unsigned copy) {
    jsi_scan scan = scan_of(files->tail_files[copy] = open_beside(files->stem, tail_suffix(copy), O_RDWR));
    jsi_chunk_header header;
    uint64_t stored_at;
    files->tail_bytes[copy] = scan.size_bytes;
    while (jsi_scan_next(&scan, &header, &stored_at)) {
        const uint8_t *chunk =
            jsi_scan_bytes(&scan, stored_at - JSI_CHUNK_HEADER_BYTES, JSI_CHUNK_HEADER_BYTES + header.stored_bytes);
        if (chunk && header.kind == JSI_CHUNK_TAIL) jsi_host_files_add(files, &header, chunk);
    }
    free(scan.window.items);
}

void jsi_host_files_open(jsi_host_files *files, const char *stem) {
    *files = (jsi_host_files){0};
    open_log(files, stem);
    if (files->log < 0) complain(files);
    files->is_remote = files->log >= 0 && !jsi_is_on_this_host(files->log);
    take_over_tails(files, 0);
    take_over_tails(files, 1);
}

void jsi_host_files_add(jsi_host_files *files, const jsi_chunk_header *header, const uint8_t *chunk) {
    size_t size = JSI_CHUNK_HEADER_BYTES + header->stored_bytes;
    if (header->kind != JSI_CHUNK_TAIL) jsi_put_bytes(&files->waiting, chunk, size);
    if (header->kind != JSI_CHUNK_TAIL && !header->last) return;
    jsi_tail *tail = NULL;
    JSI_EACH (known, files->tails)
        if (known->rank == header->rank) tail = known;
    if (!tail && (header->last || !JSI_TRY_PUSH(files->tails, (jsi_tail){.rank = header->rank}))) return;
    if (!tail) tail = &files->tails.items[files->tails.count - 1];
    if (header->time_ns < tail->time_ns) return;
    tail->time_ns = header->time_ns;
    jsi_buffer_clear(&tail->chunk);
    if (!header->last) jsi_put_bytes(&tail->chunk, chunk, size);
    files->tails_changed = true;
}

static size_t write_all(int file, const jsi_buffer *bytes) {
    size_t done = 0;
    for (ssize_t written; done < bytes->count && (written = write(file, bytes->items + done, bytes->count - done)) > 0;)
        done += (size_t)written;
    return done;
}

/* Keeps the whole chunks among those that fitted, so that the log ends cleanly and later ones can follow. */
static void trim_log(const jsi_host_files *files, size_t written) {
    size_t whole = 0;
    for (jsi_chunk_header header; whole + JSI_CHUNK_HEADER_BYTES <= written &&
                                  jsi_chunk_read_header(files->waiting.items + whole, &header) &&
                                  whole + JSI_CHUNK_HEADER_BYTES + header.stored_bytes <= written;)
        whole += JSI_CHUNK_HEADER_BYTES + header.stored_bytes;
    if (whole < written) (void)!ftruncate(files->log, lseek(files->log, 0, SEEK_END) - (off_t)(written - whole));
}

static void remove_tails(jsi_host_files *files) {
    for (unsigned copy = 0; copy < 2; copy++) {
        char path[PATH_MAX];
        if (files->tail_files[copy] < 0) continue;
        close(files->tail_files[copy]);
        files->tail_files[copy] = -1;
        if (jsi_print(path, sizeof path, "%s%s", files->stem, tail_suffix(copy))) unlink(path);
    }
}

/* `waiting` is empty by now, and serves to join the tails. */
static void write_tails(jsi_host_files *files, bool log_is_whole) {
    JSI_EACH (tail, files->tails) jsi_put_bytes(&files->waiting, tail->chunk.items, tail->chunk.count);
    if (!files->waiting.count) {
        if (log_is_whole) remove_tails(files);
        return;
    }
    unsigned copy = files->turn % 2;
    if (files->tail_files[copy] < 0)
        files->tail_files[copy] = open_beside(files->stem, tail_suffix(copy), O_RDWR | O_CREAT);
    int file = files->tail_files[copy];
    /* After a failure the same copy is tried again, so that the other stays sound. */
    if (file >= 0 && lseek(file, 0, SEEK_SET) == 0 && write_all(file, &files->waiting) == files->waiting.count &&
        (files->waiting.count >= files->tail_bytes[copy] || ftruncate(file, (off_t)files->waiting.count) == 0)) {
        files->tail_bytes[copy] = files->waiting.count;
        files->turn++;
    } else {
        files->tail_bytes[copy] = SIZE_MAX;
        complain(files);
    }
}

void jsi_host_files_write(jsi_host_files *files) {
    size_t written = files->log < 0 ? 0 : write_all(files->log, &files->waiting);
    files->log_is_unsynced |= written > 0;
    bool whole = written == files->waiting.count;
    if (!whole) {
        complain(files);
        trim_log(files, written);
    }
    jsi_buffer_clear(&files->waiting);
    if (files->tails_changed && files->log >= 0) write_tails(files, whole);
    files->tails_changed = false;
    jsi_buffer_clear(&files->waiting);
}

/* In a store, the log and the tail take turns. */
void jsi_host_files_share(jsi_host_files *files) {
    int tail = files->tail_files[(files->turn + 1) % 2];
    if (!files->is_remote) return;
    if (!jsi_self.is_in_store) return (void)fdatasync(files->log), (void)fdatasync(tail);
    if (jsi_now_ns() < files->sync_at_ns) return;
    files->sync_at_ns = jsi_now_ns() + JSI_STORE_SYNC_NS;
    files->synced_log_last = files->log_is_unsynced && !files->synced_log_last;
    files->log_is_unsynced &= !files->synced_log_last;
    fdatasync(files->synced_log_last ? files->log : tail);
}

uint32_t jsi_host_files_request(jsi_host_files *files, jsi_rank_set *ranks) {
    char path[PATH_MAX], text[JSI_MAX_REQUEST_BYTES], *rest;
    if (jsi_now_ns() < files->look_at_ns) return 0;
    files->look_at_ns = jsi_now_ns() + (files->is_remote ? JSI_STORE_SYNC_NS : JSI_S / 2);
    jsi_print(path, sizeof path, "%.*s" JSI_REQUEST_NAME, (int)(jsi_base_name(files->stem) - files->stem), files->stem);
    jsi_read_small_file(path, text, sizeof text);
    uint64_t made_ms = strtoull(text, &rest, 10), length_ms = strtoull(rest, &rest, 10);
    /* A writer that has taken over must not repeat an old one. */
    bool is_new = made_ms != files->request_ms &&
                  made_ms + 3 * JSI_STORE_SYNC_NS / JSI_MS > jsi_clock_ns(CLOCK_REALTIME) / JSI_MS;
    if (made_ms) files->request_ms = made_ms;
    return is_new && jsi_rank_set_parse(rest, ranks, NULL) ? (uint32_t)JSI_MIN(length_ms, JSI_MAX_REQUEST_MS) : 0;
}

void jsi_host_files_close(jsi_host_files *files) {
    close(files->tail_files[0]);
    close(files->tail_files[1]);
    close(files->log);
    JSI_EACH (tail, files->tails) free(tail->chunk.items);
    free(files->tails.items);
    free(files->waiting.items);
}
