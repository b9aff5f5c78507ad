/* Regular messages: a ring, a chain with ends, each rank to each other, and all to rank 0. Rank 1 pauses once. */
#include "common.h"

#include <mpi.h>
#include <unistd.h>

enum { STEPS = 20 };
static char out[4096], in[4096];
static int rank, size;

KEPT void ring(int step) {
    MPI_Sendrecv(out, 100 + 8 * step, MPI_BYTE, (rank + 1) % size, 2 * step, in, sizeof in, MPI_BYTE,
                 (rank + size - 1) % size, 2 * step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    NO_TAIL_CALL();
}

KEPT void chain(void) {
    MPI_Sendrecv(out, 64, MPI_BYTE, rank ? rank - 1 : MPI_PROC_NULL, 1, in, sizeof in, MPI_BYTE,
                 rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    NO_TAIL_CALL();
}

KEPT void everyone(void) {
    for (volatile int away = 1; away < size; away = away + 1)
        MPI_Sendrecv(out, 16, MPI_BYTE, (rank + away) % size, 3, in, sizeof in, MPI_BYTE, (rank + size - away) % size,
                     3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

KEPT void funnel(void) {
    for (volatile int i = 1; !rank && i < size; i = i + 1)
        MPI_Recv(in, sizeof in, MPI_BYTE, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank) MPI_Send(out, 10 * rank, MPI_BYTE, 0, 5, MPI_COMM_WORLD);
    NO_TAIL_CALL();
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (volatile int step = 0; step < STEPS; step = step + 1) {
        BURN(0.005);
        if (rank == 1 && step == STEPS / 2) usleep(400000);
        if (strstr(arguments[1], "ring")) ring(step);
        if (strstr(arguments[1], "chain")) chain();
        if (strstr(arguments[1], "everyone")) everyone();
        if (strstr(arguments[1], "funnel")) funnel();
        MPI_Allreduce(MPI_IN_PLACE, out, 8, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
