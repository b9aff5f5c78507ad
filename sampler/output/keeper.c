#include "sampler/output/keeper.h"

#include "base/folder.h"
#include "format/libraries.h"
#include "sampler/core/process.h"
#include "sampler/system/lines.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    /* The first bytes take some tens of ms. After them a step of about 0.5 ms is followed by a pause. */
    STEP_BYTES = 128 << 10,
    UNPACED_BYTES = 8 << 20,
    FOLDER_BYTES = 1 << 30,
    /* The job's own output must not find the disk full on our account. */
    FREE_SPACE_FACTOR = 16,
    LOOK_FACTOR = 4,
    RECENT_S = 90 * 24 * 3600,
};
static const uint64_t PAUSE_NS = 20 * JSI_MS;

static bool is_of_the_system(const char *path) {
    const char *name = jsi_base_name(path);
    return jsi_starts_with(path, "/usr/") || jsi_starts_with(path, "/lib") || strstr(path, "/site-packages/") ||
           jsi_starts_with(name, "libjsi-") || jsi_starts_with(name, "python") || jsi_is_inside_mpi(name);
}

/* From the kernel's list, which needs no lock of the loader's. */
static bool note_if_code(char *line, void *paths) {
    const char *path = strchr(line, '/');
    if (path && strstr(line, " r-xp ") && !is_of_the_system(path)) jsi_put_bytes(paths, path, strlen(path) + 1);
    return false;
}

/* Removes the copies that were used longest ago until there is room. */
static bool make_room(const char *path, int folder, uint64_t wanted_bytes) {
    struct statvfs disk;
    if (fstatvfs(folder, &disk) != 0 || disk.f_bavail * disk.f_frsize / FREE_SPACE_FACTOR < wanted_bytes) return false;
    while (true) {
        char oldest[NAME_MAX + 1] = "";
        uint64_t used_bytes = 0;
        time_t oldest_s = 0;
        struct stat status;
        jsi_folder listing;
        jsi_folder_open(&listing, path);
        for (const char *name; (name = jsi_folder_next(&listing));) {
            if (!jsi_starts_with(name, JSI_KEPT_PREFIX) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
                status.st_uid != geteuid())
                continue;
            used_bytes += (uint64_t)status.st_size;
            if (!oldest[0] || status.st_mtime < oldest_s)
                oldest_s = status.st_mtime, jsi_print(oldest, sizeof oldest, "%s", name);
        }
        if (used_bytes + wanted_bytes <= FOLDER_BYTES) return true;
        if (unlinkat(folder, oldest, 0) != 0) return false;
    }
}

static bool is_built_by_user(int file) {
    struct stat status, program;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) return false;
    return status.st_mtime > time(NULL) - RECENT_S ||
           (stat("/proc/self/exe", &program) == 0 && program.st_ino == status.st_ino);
}

static void end_copy(jsi_keeper *keeper, bool is_whole) {
    if (keeper->target >= 0) {
        is_whole &= close(keeper->target) == 0;
        if (!is_whole || renameat(keeper->folder, keeper->unfinished_name, keeper->folder, keeper->name.text) != 0)
            unlinkat(keeper->folder, keeper->unfinished_name, 0);
    }
    close(keeper->source);
    close(keeper->folder);
    free(keeper->left.parts.items);
    jsi_codec_free_compressor(&keeper->codec);
    keeper->left = (jsi_symbol_parts){0};
    keeper->is_copying = false;
}

static void begin_copy(jsi_keeper *keeper, const char *run, const char *path) {
    char above[PATH_MAX];
    jsi_print(above, sizeof above, "%s/..", run);
    keeper->source = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    keeper->folder = open(above, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    keeper->target = -1;
    uint64_t most_bytes = JSI_MIN(JSI_MAX_KEPT_BYTES, jsi_self.settings.max_size_bytes / 2);
    if (is_built_by_user(keeper->source) && jsi_find_symbol_parts(keeper->source, most_bytes, &keeper->left) &&
        keeper->left.file_bytes <= JSI_MAX_ORIGINAL_BYTES) {
        keeper->name = jsi_name_of_kept(path, keeper->left.build_id);
        jsi_print(keeper->unfinished_name, sizeof keeper->unfinished_name, "%s.%llx", keeper->name.text,
                  (unsigned long long)jsi_clock_ns(CLOCK_REALTIME));
        bool was_kept = utimensat(keeper->folder, keeper->name.text, NULL, AT_SYMLINK_NOFOLLOW) == 0;
        /* For its owner alone, since the original may lie in a private folder. */
        if (!was_kept && make_room(above, keeper->folder, keeper->left.kept_bytes))
            keeper->target =
                openat(keeper->folder, keeper->unfinished_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    keeper->is_copying = true;
    if (keeper->target < 0) end_copy(keeper, false);
}

static void copy_some(jsi_keeper *keeper) {
    jsi_file_part *part = &keeper->left.parts.items[keeper->left.parts.count - 1];
    size_t size = JSI_MIN(part->end - part->begin, STEP_BYTES);
    jsi_chunk_header header = {
        .kind = JSI_CHUNK_NAMES, .rank_count = 1, .origin_unix_ns = keeper->left.file_bytes, .time_ns = part->begin};
    jsi_buffer payload = {0}, chunk = {0};
    bool sound = jsi_buffer_room(&payload, size) &&
                 pread(keeper->source, payload.items, size, (off_t)part->begin) == (ssize_t)size;
    payload.count = size;
    part->begin += size;
    keeper->copied_bytes += size;
    keeper->left.parts.count -= part->begin == part->end;
    header.last = !keeper->left.parts.count;
    sound = sound && jsi_chunk_pack(&keeper->codec, header, &payload, &chunk) &&
            write(keeper->target, chunk.items, chunk.count) == (ssize_t)chunk.count;
    free(payload.items);
    free(chunk.items);
    if (!sound || header.last) end_copy(keeper, sound);
}

uint64_t jsi_keeper_step(jsi_keeper *keeper, const char *run) {
    uint64_t now_ns = jsi_now_ns();
    if (now_ns < keeper->next_step_ns) return keeper->next_step_ns;
    if (keeper->is_copying) {
        copy_some(keeper);
    } else if (keeper->next_path < keeper->paths.count) {
        const char *path = (const char *)keeper->paths.items + keeper->next_path;
        keeper->next_path += strlen(path) + 1;
        begin_copy(keeper, run, path);
    } else if (jsi_self.rank != 0 && !keeper->next_look_ns) {
        char path[PATH_MAX] = "";
        keeper->next_look_ns = UINT64_MAX;
        if (readlink("/proc/self/exe", path, sizeof path - 1) > 0 && !is_of_the_system(path))
            begin_copy(keeper, run, path);
    } else if (now_ns >= keeper->next_look_ns) {
        /* Ever more seldom, for libraries that are opened later. */
        if (!keeper->began_ns) keeper->began_ns = now_ns;
        keeper->next_look_ns = now_ns + JSI_S + LOOK_FACTOR * (now_ns - keeper->began_ns);
        keeper->paths.count = keeper->next_path = 0;
        jsi_each_line("/proc/self/maps", note_if_code, &keeper->paths);
    } else {
        return keeper->next_step_ns = keeper->next_look_ns;
    }
    return keeper->next_step_ns = now_ns + (keeper->is_copying && keeper->copied_bytes > UNPACED_BYTES ? PAUSE_NS : 0);
}

void jsi_keeper_stop(jsi_keeper *keeper) {
    if (keeper->is_copying) end_copy(keeper, false);
    free(keeper->paths.items);
    *keeper = (jsi_keeper){0};
}
