/* What the tool adds to small MPI operations between two ranks. Blocks that go through it alternate with blocks that
 * call PMPI, and the medians are printed. Run it under jsirun with and without --critical-path. */
#include "../median.h"

#include <mpi.h>
#include <stdio.h>

enum { BLOCKS = 41, REPEATS = 1000 };

#define CALL(name) (direct ? PMPI_##name : MPI_##name)

static int rank;

static void round_trip(int direct) {
    int value = 0;
    if (rank == 0) CALL(Send)(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    CALL(Recv)(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) CALL(Send)(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void exchange(int direct) {
    static char out[16384], in[sizeof out];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CALL(Irecv)(in, sizeof in, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    CALL(Isend)(out, sizeof out, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    CALL(Waitall)(2, requests, statuses);
}

static void allreduce(int direct) {
    double value = 0;
    CALL(Allreduce)(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void failed_poll(int direct) {
    int found;
    CALL(Iprobe)(1 - rank, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void measure(const char *name, void (*operation)(int direct)) {
    double each_us[2][BLOCKS];
    for (int block = 0; block < 2 * BLOCKS; block++) {
        PMPI_Barrier(MPI_COMM_WORLD);
        double began_s = PMPI_Wtime();
        for (int i = 0; i < REPEATS; i++) operation(block % 2);
        each_us[block % 2][block / 2] = (PMPI_Wtime() - began_s) * 1e6 / REPEATS;
    }
    double plain_us = median_of(each_us[1], BLOCKS).value, through_us = median_of(each_us[0], BLOCKS).value;
    if (rank == 0) printf("%-24s %6.2f us, and %+6.2f us\n", name, plain_us, through_us - plain_us);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("round trip of 4 bytes", round_trip);
    measure("exchange of 16 KiB", exchange);
    measure("allreduce of 8 bytes", allreduce);
    measure("failed poll", failed_poll);
    MPI_Finalize();
    return 0;
}
