/* Steps of equal work, in the middle of which rank 1 sleeps once, for much longer than a busy machine holds it up. */
#include "common.h"

#include <mpi.h>
#include <unistd.h>

enum { STALLED_STEP = 100, STEPS = 150, STALL_S = 3 };

KEPT void stall(void) {
    for (unsigned left_s = STALL_S; left_s > 0;) left_s = sleep(left_s);
}

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        BURN(0.012);
        if (rank == 1 && step == STALLED_STEP) stall();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
