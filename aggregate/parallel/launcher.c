/* Finds the module for the MPI whose launcher started this process. */
#include "aggregate/parallel/workers.h"
#include "base/text.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#define MPI_VARIABLE "JSI_REPORT_MPI"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const jsi_transport *load(const char *mpi, jsi_error *error) {
    char program[PATH_MAX] = "", path[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
        !jsi_print(path, sizeof path, "%s/../" JSI_LIBRARY_DIR "/libjsi_report_%s.so", dirname(program), mpi)) {
        jsi_fail(error, "--mpi cannot tell where this program is installed");
        return NULL;
    }
    /* Global, because Open MPI's own plug-ins look for its symbols. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const jsi_transport *transport = module ? dlsym(module, JSI_TRANSPORT_SYMBOL) : NULL;
    if (!transport) jsi_fail(error, "--mpi cannot load its module: %s. Without --mpi, no MPI is needed", dlerror());
    return transport;
}

static const jsi_transport *load_for_launcher(jsi_error *error) {
    if (variable(MPI_VARIABLE)) return load(variable(MPI_VARIABLE), error);
    if (variable("OMPI_COMM_WORLD_SIZE")) return load("openmpi", error);
    bool prefers_mpich = variable("PMI_SIZE") && !variable("PMIX_RANK");
    const jsi_transport *transport = load(prefers_mpich ? "mpich" : "openmpi", error);
    return transport ? transport : load(prefers_mpich ? "openmpi" : "mpich", NULL);
}

/* A process that the wrong MPI starts believes that it is alone, and then each would print the report. */
static bool launcher_started_several(void) {
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};
    for (size_t i = 0; i < JSI_COUNT(sizes); i++) {
        const char *size = variable(sizes[i]);
        if (size) return strtol(size, NULL, 10) > 1;
    }
    return false;
}

bool jsi_workers_of_processes(unsigned threads, jsi_workers *workers, jsi_error *error) {
    *workers = jsi_workers_of_threads(JSI_MAX(threads, 1));
    const jsi_transport *transport = load_for_launcher(error);
    if (!transport) return false;
    if (!transport->join(&workers->process, &workers->processes)) return jsi_fail(error, "--mpi could not start MPI");
    workers->transport = transport;
    if (workers->processes > 1 || !launcher_started_several()) return true;
    return jsi_fail(error,
                    "--mpi loaded an MPI that does not match the launcher. Set " MPI_VARIABLE " to openmpi or mpich");
}

void jsi_workers_leave(jsi_workers *workers) {
    if (workers->transport) workers->transport->leave();
    workers->transport = NULL;
}
