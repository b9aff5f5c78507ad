/* Three ranks that hang in the way that the argument names, or for `healthy` only seem to. Lines are marked for the
 * tests to find. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { TAG = 7, COMPUTING_S = 600 };

static __attribute__((noinline)) void fall_asleep(void) {
    for (;;) pause();
}

static void compute(void) {
    for (double start_s = MPI_Wtime(); MPI_Wtime() - start_s < COMPUTING_S;) {
    }
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    const char *shape = count > 1 ? arguments[1] : "";
    int rank = 0, value = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(shape, "cycle") == 0) {
        MPI_Recv(&value, 1, MPI_INT, rank == 1 ? 2 : 1, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* the receive */
    } else if (rank == 1 && strcmp(shape, "asleep") == 0) {
        fall_asleep();
    } else if (rank == 1) {
        compute();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
