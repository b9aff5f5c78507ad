/* A rank sends itself groups of 1 to 20 messages, in an order with both repeats and surprises, and prints the tag and
 * size of each. */
#include "common.h"

#include <mpi.h>

enum { GROUPS = 3000, LARGEST_GROUP = 20, MAX_BYTES = 50, PERIOD = 7 };

int main(int argc, char **argv) {
    static char out[MAX_BYTES], in[LARGEST_GROUP][MAX_BYTES];
    MPI_Init(&argc, &argv);
    for (int group = 0; group < GROUPS; group++) {
        int seed = group % 100 < 70 ? group % PERIOD : group * group % 1009, count = 1 + seed % LARGEST_GROUP;
        MPI_Request requests[LARGEST_GROUP];
        for (int i = 0; i < count; i++)
            MPI_Irecv(in[i], MAX_BYTES, MPI_CHAR, 0, seed + i, MPI_COMM_WORLD, &requests[i]);
        for (int i = 0; i < count; i++) {
            int size = (seed + 3 * i) % MAX_BYTES;
            MPI_Send(out, size, MPI_CHAR, 0, seed + i, MPI_COMM_WORLD);
            printf("%d %d\n", seed + i, size);
        }
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
