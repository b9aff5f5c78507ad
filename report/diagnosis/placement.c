#include "report/diagnosis/placement.h"

/* What binds a rank to one core, and what to several: their number goes between the last two. */
static const struct {
    const char *name, *one, *before, *after;
} launchers[] = {
    {"openmpi", "mpirun --map-by core --bind-to core", "mpirun --map-by slot:PE=", " --bind-to core"},
    {"hydra", "mpiexec -bind-to core", "mpiexec -bind-to core:", ""},
    {"intel", "I_MPI_PIN=1 I_MPI_PIN_DOMAIN=core", "I_MPI_PIN=1 I_MPI_PIN_DOMAIN=", ""},
    {"slurm", "srun --cpus-per-task=1 --cpu-bind=cores", "srun --cpus-per-task=", " --cpu-bind=cores"},
    {"flux", "flux run --cores-per-task=1 -o cpu-affinity=per-task",
     "flux run --cores-per-task=", " -o cpu-affinity=per-task"},
    {"pals", "mpiexec --cpu-bind core", "mpiexec --depth ", " --cpu-bind depth"},
};

/* OpenMP's variable is also read by the others, where their own is not set. */
static const struct {
    const char *name, *variable;
} runtimes[] = {{"openmp", "OMP_NUM_THREADS"},
                {"openblas", "OPENBLAS_NUM_THREADS"},
                {"mkl", "MKL_NUM_THREADS"},
                {"blis", "BLIS_NUM_THREADS"}};

jsi_cell jsi_thread_setting(const jsi_job *job, uint32_t threads) {
    const char *loaded = jsi_job_attribute(job, JSI_KEY_RUNTIMES);
    jsi_cell setting = jsi_as_text("");
    for (size_t i = 0; loaded && i < JSI_COUNT(runtimes); i++)
        if (strstr(loaded, runtimes[i].name))
            setting = jsi_phrase("%s%s%s=%u", setting.text, setting.text[0] ? " " : "", runtimes[i].variable, threads);
    return setting.text[0] ? setting
                           : jsi_phrase("%s a rank, in the program's own settings", COUNTED(threads, "thread"));
}

static jsi_cell binding_of(const jsi_job *job, uint32_t threads) {
    const char *launcher = jsi_job_attribute(job, JSI_KEY_LAUNCHER);
    for (size_t i = 0; launcher && i < JSI_COUNT(launchers); i++)
        if (strcmp(launcher, launchers[i].name) == 0)
            return threads == 1 ? jsi_phrase("`%s`", launchers[i].one)
                                : jsi_phrase("`%s%u%s`", launchers[i].before, threads, launchers[i].after);
    return jsi_as_text("your launcher's binding");
}

const char *jsi_placement_advice(const jsi_job *job, const jsi_shared_place *place) {
    uint32_t host = jsi_job_rank(job, place->totals->rank)->host, ranks = 0;
    uint32_t threads = jsi_working_threads(place->totals), cpus = JSI_MAX(place->totals->host_cpus, place->cpu_count);
    JSI_EACH (rank, job->ranks) ranks += rank->host == host;
    uint32_t fitting = JSI_MAX(JSI_MIN(cpus / JSI_MAX(ranks, 1), threads), 1);
    if (ranks > cpus && place->totals->host_cpus)
        return jsi_sentence(job, "Start at most %s on a host, where there were %u, or ask for more CPUs.%s",
                            COUNTED(cpus, "rank"), ranks,
                            threads > 1 ? jsi_phrase(" Also set %s.", jsi_thread_setting(job, 1).text).text : "");
    const char *binding =
        jsi_sentence(job, "each rank %s of its own with %s, and remove any taskset or numactl that narrows it",
                     COUNTED(fitting, "core"), binding_of(job, fitting).text);
    if (fitting == threads) return jsi_sentence(job, "Give %s.", binding);
    bool is_bound_well = place->cpu_count == fitting && place->threads <= threads;
    return jsi_sentence(job, "Set %s%s%s.", jsi_thread_setting(job, fitting).text, is_bound_well ? "" : ". Then give ",
                        is_bound_well ? "" : binding);
}
