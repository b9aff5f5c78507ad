/* Calls MPI_Barrier ten times in each way that a program can reach it, and prints which MPI names it can find. With
 * -DSERIAL it only prints. */
#include "common.h"

#include <dlfcn.h>

#ifndef SERIAL
#include <mpi.h>

static int (*const volatile from_data)(MPI_Comm) = MPI_Barrier;

static void call_in_every_way(void) {
    int (*volatile from_address)(MPI_Comm) = MPI_Barrier;
    int (*by_name)(MPI_Comm) = (int (*)(MPI_Comm))dlsym(RTLD_DEFAULT, "MPI_Barrier");
    CHECK(from_data == from_address && from_address == by_name);
    MPI_Init(NULL, NULL);
    for (int round = 0; round < 10; round++) {
        MPI_Barrier(MPI_COMM_WORLD); /* directly */
        from_data(MPI_COMM_WORLD);
        from_address(MPI_COMM_WORLD);
        by_name(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
#else
static void call_in_every_way(void) {}
#endif

extern int weak_bcast(void) __asm__("MPI_Bcast_c") __attribute__((weak));
extern int weak_flush(void) __asm__("MPI_Buffer_flush") __attribute__((weak));

int main(void) {
    static const char *const names[] = {"MPI_Init", "MPI_Send_c", "MPI_Session_init", "PMPI_Send", "mpi_init_"};
    printf("weak: %d %d\n", weak_bcast != NULL, weak_flush != NULL);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) printf("%d\n", dlsym(RTLD_DEFAULT, names[i]) != NULL);
    call_in_every_way();
    return 0;
}
