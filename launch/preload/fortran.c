/* Fortran calls are counted where the MPI library's own binding calls C, with handles, strings, array descriptors and
 * MPI_IN_PLACE already converted. A binding that calls MPI_Send reaches the wrappers by itself. One that calls
 * PMPI_Send has that entry of its linkage table pointed at them. Either way, each call is counted once. */
#include "base/linkage.h"
#include "base/text.h"
#include "launch/preload/preload.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
    const char *mpi;
    const jsi_wrapping *wrappings;
} redirection;

/* The MPI whose binding is at `path`, or "". */
static const char *mpi_of_binding(const char *path) {
    static const char *const rows[][2] = {
        {"libmpi_mpifh", "openmpi"}, {"libmpi_usempi", "openmpi"}, {"libmpichfort", "mpich"}, {"libmpifort", "mpich"}};
    for (size_t i = 0; i < JSI_COUNT(rows); i++)
        if (jsi_starts_with(jsi_base_name(path), rows[i][0])) return rows[i][1];
    return "";
}

bool jsi_is_fortran_binding(const void *definition) {
    Dl_info module;
    return dladdr(definition, &module) && mpi_of_binding(module.dli_fname)[0];
}

static void *wrapper_for(const char *name, const void *wrappings) {
    return jsi_starts_with(name, "PMPI_") ? jsi_wrapper_named(wrappings, name + 1) : NULL;
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *argument) {
    static uintptr_t done[8]; /* the loader lets one thread iterate at a time */
    static size_t done_count;
    const redirection *wanted = argument;
    (void)size;
    if (strcmp(mpi_of_binding(module->dlpi_name), wanted->mpi) != 0) return 0;
    for (size_t i = 0; i < done_count; i++)
        if (done[i] == module->dlpi_addr) return 0;
    if (done_count < JSI_COUNT(done)) done[done_count++] = module->dlpi_addr;
    jsi_redirect_imports(module, wrapper_for, wanted->wrappings);
    return 0;
}

void jsi_redirect_fortran(const char *mpi, const jsi_wrapping *wrappings) {
    dl_iterate_phdr(redirect_module, &(redirection){mpi, wrappings});
}
