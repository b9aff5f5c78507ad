/* extension LIBRARY...: calls the `step` of each ten times in turn, and loads it just before the first, in a scope of
 * its own as Python does. With -DREAL or -DSERIAL it is such a library, and with -DSTAND_IN the MPI of the second. */
#include "common.h"

#if defined(REAL)
#include <mpi.h>

void step(void) {
    int started;
    MPI_Initialized(&started);
    if (!started) MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}
#elif defined(STAND_IN)
int MPI_Init(void) { return 7; }
int MPI_Barrier(int comm) { return comm + 1; }
void mpi_barrier_(const int *comm, int *result) { *result = *comm + 2; }
#elif defined(SERIAL)
int MPI_Init(void), MPI_Barrier(int comm);
void mpi_barrier_(const int *comm, int *result);

void step(void) {
    int comm = 40, result = 0;
    mpi_barrier_(&comm, &result);
    CHECK(result == 42 && MPI_Init() == 7 && MPI_Barrier(comm) == 41);
}
#else
#include <dlfcn.h>

int main(int count, char **arguments) {
    enum { ROUNDS = 10, MAX_LIBRARIES = 4 };
    void (*steps[MAX_LIBRARIES])(void);
    CHECK(count <= MAX_LIBRARIES + 1);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < count - 1; i++) {
            void *library = round ? NULL : dlopen(arguments[i + 1], RTLD_NOW | RTLD_LOCAL);
            CHECK(round || library);
            if (library) steps[i] = (void (*)(void))dlsym(library, "step");
            printf("round %d\n", round);
            steps[i]();
        }
    }
    return 0;
}
#endif
