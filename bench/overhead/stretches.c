/* Computes for known times between calls that come too fast to time them all, and prints the sums: for 1 us before a
 * barrier, for 3 us before a broadcast, and for 1 us before a reduction, or one time in 20,000 for 20 ms.
 *
 *     stretches SECONDS     on one rank */
#include "base/clock.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RARE_EVERY = 20000 };

static double compute(uint64_t length_ns) {
    uint64_t began_ns = jsi_now_ns(), now_ns;
    while ((now_ns = jsi_now_ns()) - began_ns < length_ns) continue;
    return (double)(now_ns - began_ns);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double length_ns = argc == 2 ? 1e9 * strtod(argv[1], NULL) : 0, barrier_ns = 0, bcast_ns = 0, reduce_ns = 0;
    for (int pass = 1, sum; barrier_ns + bcast_ns + reduce_ns < length_ns; pass++) {
        barrier_ns += compute(JSI_US);
        MPI_Barrier(MPI_COMM_WORLD);
        bcast_ns += compute(3 * JSI_US);
        MPI_Bcast(&pass, 1, MPI_INT, 0, MPI_COMM_WORLD);
        reduce_ns += compute(pass % RARE_EVERY ? JSI_US : 20 * JSI_MS);
        MPI_Reduce(&pass, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    }
    printf("barrier=%.0f bcast=%.0f reduce=%.0f\n", barrier_ns, bcast_ns, reduce_ns);
    MPI_Finalize();
    return 0;
}
