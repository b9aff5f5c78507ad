#include "settings/launcher.h"

#include "base/say.h"
#include "base/text.h"
#include "format/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PARENT_FIELD = 4, START_TIME_FIELD = 22 };

const char *jsi_variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static bool read_pair(const char *rank_name, const char *count_name, uint32_t *rank, uint32_t *rank_count) {
    unsigned long given = strtoul(jsi_variable(rank_name), NULL, 10);
    unsigned long count = count_name ? strtoul(jsi_variable(count_name), NULL, 10) : given + 1;
    if (!jsi_variable(rank_name)[0] || given >= count || count > JSI_MAX_RANKS) return false;
    *rank = (uint32_t)given;
    *rank_count = (uint32_t)count;
    return true;
}

static bool read_mpi_launcher(uint32_t *rank, uint32_t *rank_count) {
    /* Innermost launchers first. Slurm's count is the step's, which a batch script does not have. */
    static const char *const pairs[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                           {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
                                           {"PALS_RANKID", NULL},
                                           {"PMIX_RANK", NULL}};
    for (size_t i = 0; i < JSI_COUNT(pairs); i++)
        if (read_pair(pairs[i][0], pairs[i][1], rank, rank_count)) return true;
    return false;
}

/* A script may have copied them from the launcher that it runs under, and then that one counts. */
bool jsi_has_torch_rank(void) {
    uint32_t rank, count, outer_count;
    if (!read_pair("RANK", "WORLD_SIZE", &rank, &count)) return false;
    return jsi_variable("TORCHELASTIC_RUN_ID")[0] || !read_mpi_launcher(&rank, &outer_count) ||
           (jsi_variable("LOCAL_RANK")[0] && outer_count < count);
}

void jsi_launcher_rank(uint32_t *rank, uint32_t *rank_count) {
    *rank = 0;
    *rank_count = 1;
    if (jsi_has_torch_rank())
        read_pair("RANK", "WORLD_SIZE", rank, rank_count);
    else
        read_mpi_launcher(rank, rank_count);
}

const char *jsi_launcher_name(void) {
    static const char *const rows[][2] = {
        {"OMPI_COMM_WORLD_SIZE", "openmpi"}, {"I_MPI_HYDRA_UUID", "intel"}, {"PALS_APID", "pals"},
        {"FLUX_TASK_RANK", "flux"},          {"MPI_LOCALNRANKS", "hydra"},  {"SLURM_STEP_ID", "slurm"}};
    if (jsi_has_torch_rank()) return "torch";
    for (size_t i = 0; i < JSI_COUNT(rows); i++)
        if (jsi_variable(rows[i][0])[0]) return rows[i][1];
    return NULL;
}

static const char *first_of(const char *const *names) {
    while (names[1] && !jsi_variable(*names)[0]) names++;
    return jsi_variable(*names);
}

#define FIRST_OF(...) first_of((const char *const[]){__VA_ARGS__, NULL})

bool jsi_is_first_on_host(void) {
    return jsi_has_torch_rank() || strtol(FIRST_OF("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                                                   "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"),
                                          NULL, 10) == 0;
}

const char *jsi_scheduler_job(void) { return FIRST_OF("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"); }
const char *jsi_scheduler_partition(void) { return FIRST_OF("SLURM_JOB_PARTITION", "PBS_QUEUE", "LSB_QUEUE"); }

bool jsi_is_switched_on(const char *variable) {
    bool on = false;
    return jsi_variable(variable)[0] && jsi_parse_switch(jsi_variable(variable), &on, NULL) && on;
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
