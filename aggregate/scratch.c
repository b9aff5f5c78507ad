#include "aggregate/scratch.h"

#include <errno.h>
#include <unistd.h>

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

void jsi_scratch_open(jsi_scratch *scratch) {
    *scratch = (jsi_scratch){.file = -1};
    pthread_mutex_init(&scratch->lock, NULL);
}

static uint64_t claim_room(jsi_scratch *scratch, size_t size) {
    pthread_mutex_lock(&scratch->lock);
    if (!scratch->size_bytes) {
        char *path = jsi_new_text("%s/jsireport-XXXXXX", temporary_folder());
        scratch->file = mkstemp(path);
        if (scratch->file < 0 || unlink(path) != 0) JSI_STORE(scratch->failure, errno);
        free(path);
    }
    uint64_t at = scratch->size_bytes;
    scratch->size_bytes += size;
    pthread_mutex_unlock(&scratch->lock);
    return at;
}

static bool check_transfer(jsi_scratch *scratch, ssize_t moved, size_t size) {
    if (moved != (ssize_t)size && !JSI_LOAD(scratch->failure)) JSI_STORE(scratch->failure, moved < 0 ? errno : ENOSPC);
    return !JSI_LOAD(scratch->failure);
}

uint64_t jsi_scratch_write(jsi_scratch *scratch, const void *bytes, size_t size) {
    uint64_t at = claim_room(scratch, size);
    check_transfer(scratch, pwrite(scratch->file, bytes, size, (off_t)at), size);
    return at;
}

bool jsi_scratch_read(jsi_scratch *scratch, uint64_t at, void *into, size_t size) {
    return check_transfer(scratch, pread(scratch->file, into, size, (off_t)at), size);
}

bool jsi_scratch_close(jsi_scratch *scratch, const jsi_team *team, jsi_error *error) {
    jsi_buffer failures = {0};
    if (scratch->failure) jsi_put_varint(&failures, (uint64_t)scratch->failure);
    jsi_team_gather(team, &failures);
    jsi_cursor in = jsi_cursor_over(failures.items, failures.count);
    int failure = (int)jsi_get_varint(&in);
    free(failures.items);
    if (scratch->file >= 0) close(scratch->file);
    pthread_mutex_destroy(&scratch->lock);
    return !failure || jsi_fail(error, "cannot use a temporary file in %s: %s. Set TMPDIR to a folder with room",
                                temporary_folder(), strerror(failure));
}
