/* A hundred steps of computing in `relax`, each ended by one MPI_Allreduce. */
#include <mpi.h>

__attribute__((noinline)) double relax(double value) {
    for (int i = 0; i < 1000000; i++) value = value * 0.999 + 1;
    return value;
}

int main(int argc, char **argv) {
    double value = argc;
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 100; step++) {
        value = relax(value);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
