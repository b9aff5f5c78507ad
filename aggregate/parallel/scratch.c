#include "aggregate/parallel/scratch.h"

#include <errno.h>
#include <unistd.h>

typedef struct jsi_scratch_file {
    int descriptor;
    uint64_t size_bytes;
} scratch_file;

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

jsi_scratch jsi_scratch_open(const jsi_workers *workers) {
    return (jsi_scratch){workers, JSI_NEW(scratch_file, workers->threads), 0};
}

static int make_file(jsi_scratch *scratch) {
    char *path = jsi_new_text("%s/jsireport-XXXXXX", temporary_folder());
    int descriptor = mkstemp(path);
    if (descriptor < 0 || unlink(path) != 0) JSI_STORE(scratch->failure, errno);
    free(path);
    return descriptor;
}

static bool check_transfer(jsi_scratch *scratch, ssize_t moved, size_t size) {
    if (moved != (ssize_t)size && !JSI_LOAD(scratch->failure)) JSI_STORE(scratch->failure, moved < 0 ? errno : ENOSPC);
    return !JSI_LOAD(scratch->failure);
}

jsi_scratch_place jsi_scratch_write(jsi_scratch *scratch, unsigned thread, const void *bytes, size_t size) {
    scratch_file *file = &scratch->files[thread];
    if (!file->size_bytes) file->descriptor = make_file(scratch);
    jsi_scratch_place place = {thread, file->size_bytes, size};
    file->size_bytes += size;
    check_transfer(scratch, pwrite(file->descriptor, bytes, size, (off_t)place.at), size);
    return place;
}

bool jsi_scratch_read(jsi_scratch *scratch, jsi_scratch_place place, void *into) {
    ssize_t moved = pread(scratch->files[place.thread].descriptor, into, place.size_bytes, (off_t)place.at);
    return check_transfer(scratch, moved, place.size_bytes);
}

/* Giving a large file's pages back takes long enough to be worth sharing. */
static void close_file(size_t thread, void *files) {
    const scratch_file *file = (const scratch_file *)files + thread;
    if (file->size_bytes && file->descriptor >= 0) close(file->descriptor);
}

bool jsi_scratch_close(jsi_scratch *scratch, jsi_error *error) {
    jsi_buffer failures = {0};
    if (scratch->failure) jsi_put_varint(&failures, (uint64_t)scratch->failure);
    jsi_workers_gather(scratch->workers, &failures);
    jsi_cursor in = jsi_cursor_over(failures.items, failures.count);
    int failure = (int)jsi_get_varint(&in);
    free(failures.items);
    jsi_workers_tidy(scratch->workers, close_file, scratch->files);
    free(scratch->files);
    return !failure || jsi_fail(error, "cannot use a temporary file in %s: %s. Set TMPDIR to a folder with room",
                                temporary_folder(), strerror(failure));
}
