/* Another PMPI tool. It counts barriers, and sends one of its own to report them. With -DBY_NAME=\"PMPI_\" or
 * \"MPI_\" it finds the next definition with dlsym. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef BY_NAME
#define NEXT(name) ((__typeof__(MPI_##name) *)dlsym(RTLD_NEXT, BY_NAME #name))
#else
#define NEXT(name) PMPI_##name
#endif

static int barriers;

int MPI_Init(int *count, char ***arguments) { return NEXT(Init)(count, arguments); }

int MPI_Barrier(MPI_Comm comm) {
    int result = NEXT(Barrier)(comm);
    barriers++;
    return result;
}

int MPI_Finalize(void) {
    PMPI_Barrier(MPI_COMM_WORLD);
    printf("the tool saw %d\n", barriers);
    return NEXT(Finalize)();
}
