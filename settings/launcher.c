#include "settings/launcher.h"

#include "base/clock.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/say.h"
#include "base/text.h"
#include "format/chunk.h"
#include "settings/job_key.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERIAL_SUFFIX "-serial"
enum { PARENT_FIELD = 4, START_TIME_FIELD = 22 };

const char *jsi_variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

void jsi_launcher_rank(uint32_t *rank, uint32_t *rank_count) {
    /* Innermost launchers first. Slurm's count is the step's, which a batch script does not have. */
    static const char *const pairs[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                           {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
                                           {"PALS_RANKID", NULL},
                                           {"PMIX_RANK", NULL}};
    for (size_t i = 0; i < JSI_COUNT(pairs); i++) {
        unsigned long given = strtoul(jsi_variable(pairs[i][0]), NULL, 10);
        unsigned long count = pairs[i][1] ? strtoul(jsi_variable(pairs[i][1]), NULL, 10) : given + 1;
        if (!jsi_variable(pairs[i][0])[0] || given >= count || count > JSI_MAX_RANKS) continue;
        *rank = (uint32_t)given;
        *rank_count = (uint32_t)count;
        return;
    }
    *rank = 0;
    *rank_count = 1;
}

const char *jsi_launcher_name(void) {
    static const char *const rows[][2] = {
        {"OMPI_COMM_WORLD_SIZE", "openmpi"}, {"I_MPI_HYDRA_UUID", "intel"}, {"PALS_APID", "pals"},
        {"FLUX_TASK_RANK", "flux"},          {"MPI_LOCALNRANKS", "hydra"},  {"SLURM_STEP_ID", "slurm"}};
    for (size_t i = 0; i < JSI_COUNT(rows); i++)
        if (jsi_variable(rows[i][0])[0]) return rows[i][1];
    return NULL;
}

void jsi_say_for_job(const char *format, ...) {
    char text[1024];
    uint32_t rank, rank_count;
    jsi_launcher_rank(&rank, &rank_count);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (rank == 0) jsi_say("%s", text);
}

static uint64_t stat_field(pid_t process, int field) {
    char path[64], text[1024];
    jsi_print(path, sizeof path, "/proc/%d/stat", process);
    jsi_read_small_file(path, text, sizeof text);
    char *at = strrchr(text, ')');
    for (int i = 2; at && i < field; i++) at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

int jsi_parent_of(int process) { return (int)stat_field(process, PARENT_FIELD); }
uint64_t jsi_start_time_of(int process) { return stat_field(process, START_TIME_FIELD); }

void jsi_process_identity(char *into, size_t size) {
    jsi_print(into, size, "%d:%" PRIu64, getpid(), stat_field(getpid(), START_TIME_FIELD));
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
