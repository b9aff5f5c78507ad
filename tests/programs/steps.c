/* steps COUNT [MILLISECONDS]: each step computes, three parts in heavy() to one in light(), passes 800 bytes round a
 * ring and ends in a sum. With a COUNT of 0 it goes on for ever, and rank 0 prints each step's number. */
#include "common.h"

#include <mpi.h>

KEPT void heavy(double seconds) { BURN(seconds); }
KEPT void light(double seconds) { BURN(seconds); }

int main(int count, char **arguments) {
    int rank, size, steps = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1;
    double step_s = count > 2 ? strtod(arguments[2], NULL) / 1000 : 0, out[100] = {0}, in[100];
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 1; step <= steps || !steps; step++) {
        heavy(0.75 * step_s);
        light(0.25 * step_s);
        MPI_Sendrecv(out, 100, MPI_DOUBLE, (rank + 1) % size, 0, in, 100, MPI_DOUBLE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        int ones = 1;
        MPI_Allreduce(MPI_IN_PLACE, &ones, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK(ones == size);
        if (!steps && rank == 0) dprintf(1, "{\"step\": %d}\n", step);
    }
    MPI_Finalize();
    return 0;
}
