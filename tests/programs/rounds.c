/* rounds COUNT [ARGUMENT...]: each round sleeps for 10 ms, or for PAUSE_MS, and reduces a number. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    const char *pause_text = getenv("PAUSE_MS");
    int rank, one = 1, sum = 0, pause_ms = pause_text ? atoi(pause_text) : 10;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int left = atoi(arguments[1]); left > 0; left--) {
        usleep(1000 * pause_ms);
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%d ranks\n", sum);
    return MPI_Finalize();
}
