/* pcontrol REGIONS MILLISECONDS [stall]: two ranks work equally long outside and inside each region, and each prints
 * the time that it spent inside. With `stall` they then wait for each other for ever, with measuring stopped. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static volatile double sink;

static inline __attribute__((always_inline)) void work(double length_s) {
    for (double end_s = MPI_Wtime() + length_s; MPI_Wtime() < end_s;)
        for (int i = 0; i < 2000; i++) sink += i;
}

static __attribute__((noinline)) void unwanted(double length_s) {
    work(length_s);
    sink = 1;
}

static __attribute__((noinline)) void wanted(double length_s) {
    work(length_s);
    sink = 2;
}

int main(int argc, char **argv) {
    int rank, numbers[3] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double length_s = strtod(argv[2], NULL) / 1000, inside_s = 0;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        unwanted(length_s);
        MPI_Sendrecv_replace(numbers, 3, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Pcontrol(1);
        double began_s = MPI_Wtime();
        wanted(length_s);
        MPI_Sendrecv_replace(numbers, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        inside_s += MPI_Wtime() - began_s;
        MPI_Pcontrol(0);
    }
    printf("{\"rank\": %d, \"inside_s\": %f}\n", rank, inside_s);
    if (argc > 3) MPI_Recv(numbers, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
