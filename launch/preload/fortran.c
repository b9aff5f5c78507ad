/* Fortran calls are counted where the MPI library's own binding calls C, with handles, strings, array descriptors and
 * MPI_IN_PLACE already converted. A binding that calls MPI_Send reaches the wrappers by itself. One that calls
 * PMPI_Send has that entry of its linkage table pointed at them. Either way, each call is counted once. */
#include "base/linkage.h"
#include "base/text.h"
#include "launch/preload/preload.h"

#include <string.h>

static bool is_fortran_binding(const char *path) {
    static const char *const prefixes[] = {"libmpi_mpifh", "libmpi_usempi", "libmpichfort", "libmpifort"};
    for (size_t i = 0; i < JSI_COUNT(prefixes); i++)
        if (jsi_starts_with(jsi_base_name(path), prefixes[i])) return true;
    return false;
}

static void *wrapper_for(const char *name, const void *wrappings) {
    for (const jsi_wrapping *each = wrappings; jsi_starts_with(name, "PMPI_") && each->name; each++)
        if (strcmp(each->name, name + 1) == 0) return each->wrapper;
    return NULL;
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *wrappings) {
    static uintptr_t done[8];
    static size_t done_count;
    (void)size;
    if (!is_fortran_binding(module->dlpi_name)) return 0;
    for (size_t i = 0; i < done_count; i++)
        if (done[i] == module->dlpi_addr) return 0;
    if (done_count < JSI_COUNT(done)) done[done_count++] = module->dlpi_addr;
    jsi_redirect_imports(module, wrapper_for, wrappings);
    return 0;
}

void jsi_redirect_fortran(const jsi_wrapping *wrappings) { dl_iterate_phdr(redirect_module, (void *)wrappings); }
