#include "aggregate/run/folder.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/scan.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int jsi_open_regular(const char *path, uint64_t *size_bytes) {
    struct stat status;
    if (stat(path, &status) != 0) return -1;
    int file = -1;
    if (S_ISREG(status.st_mode) && (file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) return -1;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        if (size_bytes) *size_bytes = (uint64_t)status.st_size;
        return file;
    }
    if (file >= 0) close(file);
    errno = EMEDIUMTYPE;
    return -1;
}

void jsi_texts_free(jsi_texts *texts) {
    JSI_EACH (text, *texts) free(*text);
    free(texts->items);
    *texts = (jsi_texts){0};
}

bool jsi_is_tail_file(const char *name) {
    return jsi_ends_with(name, JSI_TAIL_SUFFIX "0") || jsi_ends_with(name, JSI_TAIL_SUFFIX "1");
}

static bool is_run_file(const char *name) { return jsi_ends_with(name, JSI_LOG_SUFFIX) || jsi_is_tail_file(name); }
static bool is_visible(const char *name) { return name[0] != '.'; }

/* The length of a name without its suffix and the numbers before that: 4 for `node.2.jsi`. */
static size_t stem_length(const char *name) {
    size_t length = (size_t)(strrchr(name, '.') - name);
    for (size_t at = length; at > 0 && (isdigit((unsigned char)name[at - 1]) || name[at - 1] == '.'); at--)
        if (name[at - 1] == '.') length = at - 1;
    return length;
}

static int compare_stems(const char *a, const char *b) {
    size_t a_length = stem_length(a), b_length = stem_length(b);
    return a_length != b_length ? JSI_ORDER(a_length, b_length) : memcmp(a, b, a_length);
}

bool jsi_files_belong_together(const char *a, const char *b) { return compare_stems(a, b) == 0; }

/* Tails come first. While a job runs, a tail read after the log could follow chunks that the log did not have yet. */
static int by_host(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int order = compare_stems(a, b);
    if (!order) order = jsi_is_tail_file(b) - jsi_is_tail_file(a);
    return order ? order : strcmp(a, b);
}

static bool list(const char *folder, bool (*keep)(const char *name), jsi_texts *names) {
    DIR *entries = opendir(folder);
    if (!entries) return false;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (keep(entry->d_name)) JSI_PUSH(*names, jsi_copy_text(entry->d_name));
    closedir(entries);
    return true;
}

static bool list_run_files(const char *folder, jsi_texts *files) {
    bool listed = list(folder, is_run_file, files);
    JSI_SORT(*files, by_host);
    return listed;
}

/* The start of the first rank that can be read, or 0. */
static uint64_t origin_of_run(const char *folder) {
    jsi_texts files = {0};
    list_run_files(folder, &files);
    uint64_t origin_unix_ns = 0;
    for (size_t i = 0; i < files.count && !origin_unix_ns; i++) {
        char *path = jsi_new_text("%s/%s", folder, files.items[i]);
        jsi_scan scan = {.never_reads_ahead = true};
        scan.file = jsi_open_regular(path, &scan.size_bytes);
        free(path);
        if (scan.file < 0) continue;
        jsi_chunk_header header;
        uint64_t stored_at;
        if (jsi_scan_next(&scan, &header, &stored_at)) origin_unix_ns = header.origin_unix_ns;
        jsi_scan_close(&scan);
    }
    jsi_texts_free(&files);
    return origin_unix_ns;
}

static bool is_pruned(const char *folder) {
    char *row = jsi_new_text("%s/" JSI_ROW_NAME, folder);
    bool found = access(row, F_OK) == 0;
    free(row);
    return found;
}

/* A run with nothing readable has no origin. It must still count, or an older run would be taken for it. */
static uint64_t age_of_unread_run(const char *folder) {
    struct stat status;
    if (!jsi_starts_with(jsi_base_name(folder), "run-") || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return 0;
    /* Pruning takes the oldest first, and changes their times. */
    return is_pruned(folder) ? 1 : jsi_timespec_ns(status.st_mtim);
}

static char *newest_run(const char *parent) {
    jsi_texts names = {0};
    list(parent, is_visible, &names);
    char *newest = NULL;
    uint64_t newest_ns = 0;
    JSI_EACH (name, names) {
        char *folder = jsi_new_text("%s%s%s", parent, jsi_ends_with(parent, "/") ? "" : "/", *name);
        uint64_t origin_ns = origin_of_run(folder);
        if (!origin_ns) origin_ns = age_of_unread_run(folder);
        if (origin_ns > newest_ns || (newest && origin_ns == newest_ns && strcmp(folder, newest) > 0)) {
            free(newest);
            newest = folder;
            newest_ns = origin_ns;
        } else {
            free(folder);
        }
    }
    jsi_texts_free(&names);
    return newest;
}

bool jsi_find_run(const char *measurement, char **folder, jsi_texts *files, jsi_error *error) {
    if (!list_run_files(measurement, files))
        return jsi_fail(error, "cannot open the measurement '%s': %s. Name the folder that jsirun wrote", measurement,
                        strerror(errno));
    *folder = files->count ? jsi_copy_text(measurement) : newest_run(measurement);
    if (!*folder) {
        char *own = jsi_new_text("%s/" JSI_USER_PREFIX "%u", measurement, geteuid());
        *folder = newest_run(own);
        free(own);
    }
    if (!*folder && is_pruned(measurement)) *folder = jsi_copy_text(measurement);
    if (!*folder) return jsi_fail(error, "'%s' holds no run. Name the folder that jsirun wrote", measurement);
    if (!files->count) list_run_files(*folder, files);
    if (files->count) return true;
    if (is_pruned(*folder))
        return jsi_fail(error, "the data of '%s' have been pruned. `jsireport jobs` still has its verdict", *folder);
    return jsi_fail(error,
                    "the newest run, '%s', is empty: its job has not written yet, or ended before it could. "
                    "For an older run, name its folder",
                    *folder);
}
