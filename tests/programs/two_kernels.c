/* Steps of two kernels, one of them inlined, then an exchange in a ring and a sum. The argument is the number of
 * steps; with -DEXTRA each step does more. */
#include <mpi.h>
#include <stdlib.h>

enum { UNIT = 200000, DOUBLES = 100 };

static volatile double sink = 1;

static inline __attribute__((always_inline)) void light_kernel(void) {
    for (int i = 0; i < UNIT; i++) sink = sink * 0.5 + 1;
}

static __attribute__((noinline)) void heavy_kernel(void) {
    for (int i = 0; i < 3 * UNIT; i++) sink = sink * 0.5 + 2;
}

#ifdef EXTRA
static __attribute__((noinline)) void extra_kernel(void) {
    for (int i = 0; i < 16 * UNIT; i++) sink = sink * 0.5 + 3;
}
#endif

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    int rank = 0, size = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double out[DOUBLES] = {0}, in[DOUBLES];
    for (long steps = count > 1 ? strtol(arguments[1], NULL, 10) : 0; steps > 0; steps--) {
        light_kernel();
        heavy_kernel();
#ifdef EXTRA
        extra_kernel();
#endif
        MPI_Sendrecv(out, DOUBLES, MPI_DOUBLE, (rank + 1) % size, 0, in, DOUBLES, MPI_DOUBLE, (rank + size - 1) % size,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
