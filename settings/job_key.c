#include "settings/job_key.h"

#include "base/hash.h"
#include "base/text.h"
#include "settings/launcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 32 };

static bool is_set(const char *name) { return jsi_variable(name)[0]; }

/* MPICH's Hydra puts no name for the job in the environment, but tells it through PMI, also to a rank in a container
 * that cannot see its ancestors. It would take a process that asks for an MPI one, and end the job if that exited
 * without MPI_Finalize. The answer comes from this host, and MPI would read it as its own if it were left there. */
static uint64_t hydra_key_from_pmi(void) {
    static const char question[] = "cmd=get_my_kvsname\n";
    static uint64_t key;
    char answer[512];
    if (key || !is_set("PMI_FD") || !is_set("MPI_LOCALNRANKS") || is_set("PALS_APID") || is_set("FLUX_JOB_ID"))
        return key;
    int proxy = (int)strtol(jsi_variable("PMI_FD"), NULL, 10);
    if (send(proxy, question, strlen(question), MSG_NOSIGNAL) != (ssize_t)strlen(question)) return 0;
    size_t length = 0;
    while (length < sizeof answer - 1 && (!length || answer[length - 1] != '\n')) {
        ssize_t got = recv(proxy, answer + length, sizeof answer - 1 - length, 0);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) return 0;
        length += (size_t)JSI_MAX(got, 0);
    }
    answer[length] = '\0';
    const char *name = strstr(answer, "kvsname=");
    return key = name ? jsi_hash_text(name, 0) : 0;
}

/* It also starts all of a job's proxies with the same control port and group. */
static uint64_t hydra_key_from_ancestors(void) {
    pid_t process = getppid();
    for (int step = 0; step < MAX_ANCESTORS && process > 0; step++, process = jsi_parent_of(process)) {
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

/* 0 unless the first of the variables is set. */
static uint64_t key_of(const char *const *names) {
    uint64_t key = 0;
    for (bool found = is_set(*names); found && *names; names++)
        key = jsi_hash_text(jsi_variable(*names), jsi_hash_text(*names, key));
    return key;
}

#define KEY_OF(...) key_of((const char *const[]){__VA_ARGS__, NULL})

static uint64_t hydra_key(bool mpi_has_started) {
    if (!is_set("PMI_RANK") && !is_set("PMI_PORT")) return 0;
    uint64_t key = KEY_OF("I_MPI_HYDRA_UUID", "HYDRA_BSTRAP_PGID");
    if (!key && mpi_has_started) key = hydra_key_from_pmi();
    return key ? key : hydra_key_from_ancestors();
}

/* With its default options torchrun calls every job `none`, at one port. On one host its temporary folder tells them
 * apart, and on several the scheduler's job. A restart gets the next generation of the folder. */
static uint64_t torch_key(void) {
    if (!jsi_has_torch_rank()) return 0;
    uint64_t key = KEY_OF("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID",
                          "SLURM_RESTART_COUNT", "PBS_JOBID", "LSB_JOBID");
    const char *error_file = jsi_variable("TORCHELASTIC_ERROR_FILE"), *attempt = strstr(error_file, "/attempt_");
    if (!attempt || strcmp(jsi_variable("LOCAL_WORLD_SIZE"), jsi_variable("WORLD_SIZE")) != 0) return key;
    return jsi_hash_bytes(error_file, (size_t)(attempt + 1 - error_file) + strcspn(attempt + 1, "/"), key);
}

/* Innermost launchers first: mpirun inside a Slurm job leaves Slurm's step on some hosts only. A requeued Slurm job
 * keeps its number, and numbers its steps from 0 again. Flux's ids begin anew in each instance. */
uint64_t jsi_job_key(bool mpi_has_started) {
    uint64_t key = KEY_OF(JSI_JOB_VARIABLE);
    if (!key) key = torch_key();
    if (!key) key = hydra_key(mpi_has_started);
    if (!key && jsi_starts_with(jsi_variable("PMIX_NAMESPACE"), "slurm."))
        key = KEY_OF("PMIX_NAMESPACE", "SLURM_RESTART_COUNT");
    if (!key) key = KEY_OF("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", "FLUX_JOB_ID_PATH");
    if (!key) key = KEY_OF("OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports");
    if (!key) key = KEY_OF("PALS_APID", "PBS_JOBID");
    if (!key) key = KEY_OF("FLUX_JOB_ID", "FLUX_JOB_ID_PATH", "FLUX_ENCLOSING_ID", "SLURM_JOB_ID");
    return key ? key : KEY_OF("SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT");
}

uint64_t jsi_process_key(int process) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return jsi_hash_text(host, jsi_hash_pair((uint64_t)process, jsi_start_time_of(process)));
}
