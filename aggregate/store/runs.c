#include "aggregate/store/runs.h"

#include "aggregate/store/row.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_PEEKED_HOSTS = 4, MAX_PEEKED_BYTES = 1 << 20 };

static DIR *open_folder(int above, const char *name) {
    int file = openat(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return file < 0 ? NULL : fdopendir(file);
}

static bool may_be_run(const struct dirent *entry) {
    return entry->d_name[0] != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
}

static void add_run(const jsi_job *memory, const char *user, const struct dirent *entry, jsi_stored_runs *runs) {
    char *name = jsi_new_text("%s%s%s", user, user[0] ? "/" : "", entry->d_name);
    JSI_APPEND(memory, *runs, (jsi_stored_run){jsi_keep(memory, name), entry->d_ino});
}

static void list_users_runs(const jsi_job *memory, DIR *store, const char *user, uid_t uid, jsi_stored_runs *runs) {
    DIR *folder = open_folder(dirfd(store), user);
    struct stat about;
    if (!folder) return;
    bool is_wanted = uid == (uid_t)-1 || (fstat(dirfd(folder), &about) == 0 && about.st_uid == uid);
    for (const struct dirent *entry; is_wanted && (entry = readdir(folder));)
        if (may_be_run(entry)) add_run(memory, user, entry, runs);
    closedir(folder);
}

bool jsi_list_runs(const jsi_job *memory, const char *store, uid_t uid, jsi_stored_runs *runs, jsi_error *error) {
    DIR *folder = opendir(store);
    if (!folder) return jsi_fail(error, "cannot open the store '%s': %s", store, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (may_be_run(entry) && jsi_starts_with(entry->d_name, JSI_USER_PREFIX))
            list_users_runs(memory, folder, entry->d_name, uid, runs);
        else if (may_be_run(entry))
            add_run(memory, "", entry, runs);
    }
    closedir(folder);
    return true;
}

bool jsi_is_site_store(const char *path) {
    DIR *folder = opendir(path);
    bool has_users = false, has_logs = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        has_users |= may_be_run(entry) && jsi_starts_with(entry->d_name, JSI_USER_PREFIX);
        has_logs |= jsi_ends_with(entry->d_name, JSI_LOG_SUFFIX);
    }
    if (folder) closedir(folder);
    return has_users && !has_logs;
}

bool jsi_look_at_run(const char *path, jsi_run_files *files) {
    DIR *folder = open_folder(AT_FDCWD, path);
    *files = (jsi_run_files){.is_plain = true};
    if (!folder) return false;
    fstat(dirfd(folder), &files->folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        bool is_data = jsi_ends_with(name, JSI_LOG_SUFFIX) || jsi_is_tail_file(name),
             is_row = !strcmp(name, JSI_ROW_NAME);
        struct stat about;
        if ((!is_data && !is_row) || fstatat(dirfd(folder), name, &about, AT_SYMLINK_NOFOLLOW) != 0) continue;
        files->is_plain &= S_ISREG(about.st_mode) && about.st_uid == files->folder.st_uid;
        files->has_data |= is_data;
        files->has_row |= is_row;
        files->size_bytes += is_data ? (uint64_t)JSI_MIN(about.st_size, about.st_blocks * S_BLKSIZE) : 0;
        files->changed_unix_ns = JSI_MAX(files->changed_unix_ns, jsi_timespec_ns(about.st_ctim));
        files->stamp += jsi_hash_text(name, jsi_timespec_ns(about.st_ctim) + (uint64_t)about.st_size);
    }
    closedir(folder);
    return true;
}

/* The next regular log, opened; or -1 at the end, with the folder closed. */
static int next_log(DIR *folder, uint64_t *size_bytes) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat about;
        if (!jsi_ends_with(entry->d_name, JSI_LOG_SUFFIX) ||
            fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(about.st_mode))
            continue;
        int file = openat(dirfd(folder), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        *size_bytes = (uint64_t)about.st_size;
        if (file >= 0) return file;
    }
    if (folder) closedir(folder);
    return -1;
}

bool jsi_is_being_written(const char *path) {
    DIR *folder = open_folder(AT_FDCWD, path);
    bool is_held = false;
    for (int file; (file = next_log(folder, &(uint64_t){0})) >= 0; close(file))
        is_held |= flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_held;
}

static void read_first_chunk(jsi_scan *scan, jsi_run_head *head) {
    jsi_chunk_header header;
    jsi_codec codec = {0};
    jsi_buffer payload = {0};
    jsi_reader *reader = JSI_NEW(jsi_reader, 1);
    uint64_t stored_at;
    const uint8_t *bytes =
        jsi_scan_next(scan, &header, &stored_at) ? jsi_scan_bytes(scan, stored_at, header.stored_bytes) : NULL;
    if (bytes && jsi_chunk_unpack(&codec, &header, bytes, &payload)) {
        head->rank_count = header.rank_count;
        jsi_reader_start(reader, &payload, header.rank, JSI_WANT(ATTRIBUTE));
        for (const jsi_record *record; (record = jsi_reader_next(reader));)
            if (strcmp(record->attribute.key, JSI_KEY_JOB) == 0)
                jsi_print(head->job_id, sizeof head->job_id, "%s", record->attribute.value);
    }
    jsi_reader_free(reader);
    free(reader);
    free(payload.items);
    jsi_codec_free(&codec);
}

jsi_run_head jsi_read_run_head(const char *path) {
    DIR *folder = open_folder(AT_FDCWD, path);
    jsi_run_head head = {0};
    for (int peeked = 0; peeked < MAX_PEEKED_HOSTS && !head.job_id[0]; peeked++) {
        jsi_scan scan = {.never_reads_ahead = true};
        if ((scan.file = next_log(folder, &scan.size_bytes)) < 0) return head;
        scan.size_bytes = JSI_MIN(scan.size_bytes, MAX_PEEKED_BYTES);
        read_first_chunk(&scan, &head);
        jsi_scan_close(&scan);
    }
    closedir(folder);
    return head;
}
