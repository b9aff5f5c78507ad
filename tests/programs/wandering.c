/* wandering LIBRARY FOLDER: loads the library, which is this file with -DLIBRARY, changes to the folder, and only then
 * computes in that library. */
#include "common.h"

#ifdef LIBRARY

KEPT void compute_elsewhere(void) { BURN(1.5); }

#else

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    void *library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library && chdir(arguments[2]) == 0);
    ((void (*)(void))dlsym(library, "compute_elsewhere"))();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

#endif
