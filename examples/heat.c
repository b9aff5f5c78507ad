/* Heat spreads along a rod that is split among the ranks. From the third second to the sixth, the last rank also
 * polishes its values, to no purpose, and all the others wait for it. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 4000, SWEEPS = 40 };
static const double FAULT_FROM_S = 3, FAULT_UNTIL_S = 6, RUN_S = 9;

static double rod[CELLS + 2];

__attribute__((noinline)) static void diffuse(void) {
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = 1; i <= CELLS; i++) rod[i] += 0.25 * (rod[i - 1] - 2 * rod[i] + rod[i + 1]);
}

__attribute__((noinline)) static void polish(void) {
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = 1; i <= CELLS; i++) rod[i] = exp(log(rod[i]));
}

static void exchange_ends(int left, int right) {
    MPI_Sendrecv(&rod[1], 1, MPI_DOUBLE, left, 0, &rod[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(&rod[CELLS], 1, MPI_DOUBLE, right, 1, &rod[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int count, char **arguments) {
    int rank, size;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < CELLS + 2; i++) rod[i] = 300 + 10 * rank;

    long steps = 0;
    double start_s = MPI_Wtime(), elapsed_s = 0;
    while (elapsed_s < RUN_S) {
        exchange_ends(rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < size - 1 ? rank + 1 : MPI_PROC_NULL);
        diffuse();
        if (rank == size - 1 && elapsed_s >= FAULT_FROM_S && elapsed_s < FAULT_UNTIL_S) polish();
        elapsed_s = MPI_Wtime() - start_s;
        MPI_Allreduce(MPI_IN_PLACE, &elapsed_s, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        steps++;
    }
    if (rank == 0) printf("%ld steps\n", steps);
    MPI_Finalize();
    return 0;
}
