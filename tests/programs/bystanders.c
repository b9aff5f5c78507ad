/* Libraries that stand beside JSI. COMPONENT is a part of MPI
 * with a frame that no sample can hold, and that runs as a reduction. Otherwise it prints a line whenever the preloaded
 * library goes through the loader's list. */
#include "common.h"

#include <dlfcn.h>
#include <link.h>

#if defined(COMPONENT)
#include <mpi.h>

KEPT void large_frame(void) {
    volatile char bytes[1 << 16];
    for (long turn = 0; turn < 200000000; turn++) bytes[turn % 64] = 1;
    (void)bytes[0];
}

void step(void) {
    static bool done;
    MPI_Op operation;
    if (done) return;
    done = true;
    MPI_Init(NULL, NULL);
    MPI_Op_create((MPI_User_function *)large_frame, 1, &operation);
    MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, operation);
    MPI_Finalize();
}
#else
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
    static __typeof__(dl_iterate_phdr) *next;
    Dl_info caller;
    if (!next) next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (dladdr((void *)visit, &caller) && strstr(caller.dli_fname, "preload")) puts("listed");
    return next(visit, argument);
}
#endif
