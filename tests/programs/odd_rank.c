/* odd_rank RANK: for 5 s all ranks doze between calls, and that one does so between other calls than the rest. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 250, STEP_US = 20000 };

int main(int count, char **arguments) {
    int rank, one = 1;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        usleep(STEP_US);
        if (count > 1 && rank == strtol(arguments[1], NULL, 10))
            MPI_Bcast(&one, 1, MPI_INT, 0, MPI_COMM_SELF);
        else
            MPI_Barrier(MPI_COMM_SELF);
    }
    MPI_Finalize();
    return 0;
}
