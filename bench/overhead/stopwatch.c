#include "stopwatch.h"

#include <dlfcn.h>
#include <mpi.h>

static jsi_stopwatch inside;

jsi_stopwatch jsi_time_inside_mpi(void) { return inside; }

JSI_EXPORT int PMPI_Init(int *argc, char ***argv) {
    __typeof__(PMPI_Init) *real = dlsym(RTLD_NEXT, "PMPI_Init");
    jsi_stopwatch began = jsi_stopwatch_now();
    int result = real(argc, argv);
    jsi_stopwatch_add_since(&inside, began);
    return result;
}

JSI_EXPORT int PMPI_Finalize(void) {
    __typeof__(PMPI_Finalize) *real = dlsym(RTLD_NEXT, "PMPI_Finalize");
    jsi_stopwatch began = jsi_stopwatch_now();
    int result = real();
    jsi_stopwatch_add_since(&inside, began);
    return result;
}

/* Some tools go on to the next MPI_ function, and others to PMPI_. */
JSI_EXPORT int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }
JSI_EXPORT int MPI_Finalize(void) { return PMPI_Finalize(); }
