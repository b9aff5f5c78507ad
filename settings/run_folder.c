#include "settings/run_folder.h"

#include "base/clock.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/text.h"
#include "format/chunk.h"
#include "settings/job_key.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERIAL_SUFFIX "-serial"

bool jsi_absolute_folder(const char *out, char path[PATH_MAX]) {
    char here[PATH_MAX] = "";
    while (jsi_starts_with(out, "./")) out += strlen("./");
    if ((out[0] != '/' && !getcwd(here, sizeof here)) ||
        !jsi_print(path, PATH_MAX, "%s%s%s", here, here[0] ? "/" : "", out))
        return false;
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';) path[--length] = '\0';
    return true;
}

bool jsi_run_folder(const char *out, uint32_t rank_count, bool serial, char path[PATH_MAX]) {
    const uint64_t ten_digits = (UINT64_C(1) << 40) - 1;
    uint64_t key =
        rank_count > 1 ? jsi_job_key(!serial) : jsi_hash_pair(jsi_process_key(getpid()), jsi_clock_ns(CLOCK_REALTIME));
    jsi_print(path, PATH_MAX, "%s/run-%010" PRIx64 "%s", out, (key ? key : jsi_process_key(getppid())) & ten_digits,
              serial ? SERIAL_SUFFIX : "");
    return key != 0;
}

bool jsi_make_folders(const char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST) return true;
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    return errno == ENOENT && slash && jsi_print(parent, sizeof parent, "%.*s", (int)(slash - path), path) &&
           parent[0] && jsi_make_folders(parent) && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

void jsi_generation_folder(const char *path, unsigned generation, char into[PATH_MAX]) {
    jsi_print(into, PATH_MAX, generation > 1 ? "%s.%u" : "%s", path, generation);
}

static bool remove_folder(const char *path) {
    /* The recorder that is being withdrawn may be adding a file at this very moment. */
    const int attempts = 3;
    for (int attempt = 0; rmdir(path) != 0; attempt++) {
        jsi_folder listing;
        if (attempt == attempts || !jsi_folder_open(&listing, path)) return false;
        for (const char *name; (name = jsi_folder_next(&listing));)
            if (jsi_ends_with(name, JSI_LOG_SUFFIX) || strstr(name, JSI_TAIL_SUFFIX)) unlinkat(listing.file, name, 0);
    }
    return true;
}

void jsi_remove_serial_run(const char *path) {
    char folder[PATH_MAX];
    for (unsigned generation = 1; path && jsi_ends_with(path, SERIAL_SUFFIX); generation++) {
        jsi_generation_folder(path, generation, folder);
        if (!remove_folder(folder)) return;
    }
}
