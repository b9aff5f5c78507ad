/* Loads the MPI whose launcher started this process, and the module for its ABI. */
#include "abi/known.h"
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

static const jsi_abi *abi_named(const char *name) {
    for (const jsi_abi *abi = jsi_abis; abi < jsi_abis + JSI_COUNT(jsi_abis); abi++)
        if (jsi_is_word(name, abi->name)) return abi;
    return NULL;
}

/* Null unless the file has the wanted ABI, or any if that is null. It joins the global scope, where the module and Open
 * MPI's own plug-ins look for its symbols. */
static const jsi_abi *load_mpi(const char *file, const jsi_abi *wanted) {
    void *library = file && file[0] ? dlopen(file, RTLD_LAZY | RTLD_LOCAL) : NULL;
    const jsi_abi *abi = jsi_abis, *end = jsi_abis + JSI_COUNT(jsi_abis);
    while (library && abi < end && !dlsym(library, abi->mark)) abi++;
    return library && abi < end && (!wanted || abi == wanted) && dlopen(file, RTLD_LAZY | RTLD_GLOBAL) ? abi : NULL;
}

static const jsi_abi *load_any_file_of(const jsi_abi *abi) {
    for (const char *const *file = abi->usual_files; file && *file; file++)
        if (load_mpi(*file, abi)) return abi;
    return load_mpi(JSI_BUILD_MPI, abi);
}

static const jsi_abi *load_launchers_mpi(void) {
    const char *given = variable(MPI_VARIABLE);
    if (given) return abi_named(given) ? load_any_file_of(abi_named(given)) : load_mpi(given, NULL);
    if (variable("OMPI_COMM_WORLD_SIZE")) return load_any_file_of(abi_named("openmpi"));
    bool prefers_mpich = variable("PMI_SIZE") && !variable("PMIX_RANK");
    const jsi_abi *abi = load_any_file_of(abi_named(prefers_mpich ? "mpich" : "openmpi"));
    return abi ? abi : load_any_file_of(abi_named(prefers_mpich ? "openmpi" : "mpich"));
}

static const jsi_transport *load_for_launcher(jsi_error *error) {
    char program[PATH_MAX] = "", path[PATH_MAX];
    const jsi_abi *abi = load_launchers_mpi();
    if (!abi) {
        jsi_fail(error,
                 "--mpi cannot load an MPI. Set " MPI_VARIABLE " to its library's path. Without --mpi, no MPI is "
                 "needed");
        return NULL;
    }
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
        !jsi_print(path, sizeof path, "%s/../" JSI_LIBRARY_DIR "/libjsi_report_%s.so", dirname(program), abi->name)) {
        jsi_fail(error, "--mpi cannot tell where this program is installed");
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const jsi_transport *transport = module ? dlsym(module, JSI_TRANSPORT_SYMBOL) : NULL;
    if (!transport) jsi_fail(error, "--mpi cannot load its module: %s. Without --mpi, no MPI is needed", dlerror());
    return transport;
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
    return jsi_fail(error, "--mpi loaded an MPI that does not match the launcher. Set " MPI_VARIABLE
                           " to openmpi, mpich or the path of its library");
}

void jsi_workers_leave(jsi_workers *workers) {
    if (workers->transport) workers->transport->leave();
    workers->transport = NULL;
}
