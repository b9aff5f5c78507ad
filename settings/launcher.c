#include "settings/launcher.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "format/chunk.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERIAL_SUFFIX "-serial"
enum { PARENT_FIELD = 4, START_TIME_FIELD = 22, MAX_ANCESTORS = 32 };

static const char *variable(const char *name) {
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
        unsigned long given = strtoul(variable(pairs[i][0]), NULL, 10);
        unsigned long count = pairs[i][1] ? strtoul(variable(pairs[i][1]), NULL, 10) : given + 1;
        if (!variable(pairs[i][0])[0] || given >= count || count > JSI_MAX_RANKS) continue;
        *rank = (uint32_t)given;
        *rank_count = (uint32_t)count;
        return;
    }
    *rank = 0;
    *rank_count = 1;
}

void jsi_say_for_job(const char *format, ...) {
    char text[1024];
    uint32_t rank, rank_count;
    jsi_launcher_rank(&rank, &rank_count);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    jsi_make_printable(text);
    if (rank == 0) dprintf(STDERR_FILENO, "jsirun: %s\n", text);
}

static uint64_t stat_field(pid_t process, int field) {
    char path[64], text[1024];
    jsi_print(path, sizeof path, "/proc/%d/stat", process);
    jsi_read_small_file(path, text, sizeof text);
    char *at = strrchr(text, ')');
    for (int i = 2; at && i < field; i++) at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

void jsi_process_identity(char *into, size_t size) {
    jsi_print(into, size, "%d:%" PRIu64, getpid(), stat_field(getpid(), START_TIME_FIELD));
}

/* Hydra names no job, but starts all of a job's proxies with the same control port and group. */
static uint64_t hydra_key(void) {
    pid_t process = getppid();
    for (int step = 0; step < MAX_ANCESTORS && process > 0;
         step++, process = (pid_t)stat_field(process, PARENT_FIELD)) {
        char path[64], words[4096];
        jsi_print(path, sizeof path, "/proc/%d/cmdline", process);
        size_t length = jsi_read_small_file(path, words, sizeof words);
        uint64_t key = 0;
        for (const char *word = words, *next; (next = word + strlen(word) + 1) < words + length; word = next)
            if (strcmp(word, "--control-port") == 0 || (key && strcmp(word, "--pgid") == 0))
                key = jsi_hash_text(next, key);
        if (key) return key;
    }
    return 0;
}

static uint64_t job_key(void) {
    /* The first of a row must be set. mpirun inside a Slurm job leaves Slurm's step on some hosts only. */
    static const char *const rows[][2] = {{"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
                                          {"OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"},
                                          {"PALS_APID", "PBS_JOBID"},
                                          {"FLUX_JOB_ID", "FLUX_KVS_NAMESPACE"},
                                          {"SLURM_STEP_ID", "SLURM_JOB_ID"},
                                          {JSI_JOB_VARIABLE, JSI_JOB_VARIABLE}};
    uint64_t key = variable("PMI_RANK")[0] || variable("PMI_PORT")[0] ? hydra_key() : 0;
    for (size_t i = 0; !key && i < JSI_COUNT(rows); i++)
        if (variable(rows[i][0])[0]) key = jsi_hash_text(variable(rows[i][1]), jsi_hash_text(variable(rows[i][0]), i));
    return key;
}

static uint64_t key_of_process(pid_t process) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return jsi_hash_text(host, jsi_hash_pair((uint64_t)process, stat_field(process, START_TIME_FIELD)));
}

bool jsi_run_folder(const char *out, uint32_t rank_count, bool serial, char path[PATH_MAX]) {
    const uint64_t ten_digits = (UINT64_C(1) << 40) - 1;
    uint64_t key = rank_count > 1 ? job_key() : jsi_hash_pair(key_of_process(getpid()), jsi_clock_ns(CLOCK_REALTIME));
    jsi_print(path, PATH_MAX, "%s/run-%010" PRIx64 "%s", out, (key ? key : key_of_process(getppid())) & ten_digits,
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
        DIR *listing = attempt < attempts ? opendir(path) : NULL;
        if (!listing) return false;
        for (struct dirent *entry; (entry = readdir(listing));)
            if (jsi_ends_with(entry->d_name, JSI_LOG_SUFFIX) || strstr(entry->d_name, JSI_TAIL_SUFFIX))
                unlinkat(dirfd(listing), entry->d_name, 0);
        closedir(listing);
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
