/* `delays SHAPE STEPS`: the last rank sleeps before each step, and the others wait for it as the shape says. Each rank
 * prints how long it waited, and was in calls, by the host's clock. The shape `mixed` sends every kind of message, with
 * no delay. */
#include "common.h"

#include <mpi.h>

enum { DELAY_NS = 10000000, TAGS = 40, MAX_STEPS = 1000 };

static int rank, last, out, in;

static void receive_by(const char *shape) {
    MPI_Request request;
    int done = 0;
    if (strcmp(shape, "probe") == 0 || strcmp(shape, "iprobe") == 0) {
        if (shape[0] == 'p') MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        while (shape[0] == 'i' && !done) MPI_Iprobe(last, MPI_ANY_TAG, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
        MPI_Recv(&in, 1, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    while (strcmp(shape, "poll") == 0 && !done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void meet(const char *shape) {
    MPI_Request request;
    if (strcmp(shape, "allreduce") == 0) {
        MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (strcmp(shape, "ibarrier") == 0) {
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    } else if (strcmp(shape, "issend") == 0) {
        if (rank == last) MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank != 0) return;
        MPI_Issend(&out, 1, MPI_INT, last, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == last) {
        MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else if (rank == 0) {
        receive_by(shape);
    }
}

/* TAGS + 2 messages to the next rank of a communicator whose order is the reverse of the world's. */
static void mix(MPI_Comm reversed) {
    int size = last + 1, own = last - rank, next = (own + 1) % size, previous = (own + last) % size, into[TAGS];
    MPI_Request requests[2 * TAGS];
    for (int tag = 0; tag < TAGS; tag++)
        MPI_Irecv(&into[tag], 1, MPI_INT, previous, TAGS - 1 - tag, reversed, &requests[tag]);
    for (int tag = 0; tag < TAGS; tag++) MPI_Isend(&out, 1, MPI_INT, next, tag, reversed, &requests[TAGS + tag]);
    MPI_Waitall(2 * TAGS, requests, MPI_STATUSES_IGNORE);

    MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, TAGS, reversed, &requests[0]);
    MPI_Send_init(&out, 1, MPI_INT, next, TAGS, reversed, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);

    MPI_Message message;
    MPI_Isend(&out, 1, MPI_INT, next, TAGS + 1, reversed, &requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, TAGS + 1, reversed, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Ibcast(&in, 1, MPI_INT, 0, reversed, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(reversed);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    MPI_Comm reversed;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &last);
    last--;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    static double own_s[MAX_STEPS], late_s[MAX_STEPS];
    double in_calls_s = 0;
    long steps = strtol(arguments[2], NULL, 10);
    for (long step = 0; step < steps; step++) {
        if (strcmp(arguments[1], "mixed") == 0) {
            mix(reversed);
            continue;
        }
        if (rank == last) nanosleep(&(struct timespec){0, DELAY_NS}, NULL);
        own_s[step % MAX_STEPS] = late_s[step % MAX_STEPS] = now_s();
        meet(arguments[1]);
        in_calls_s += now_s() - own_s[step % MAX_STEPS];
    }
    double waited_s = 0;
    PMPI_Bcast(late_s, MAX_STEPS, MPI_DOUBLE, last, MPI_COMM_WORLD);
    for (int step = 0; step < MAX_STEPS; step++)
        waited_s += late_s[step] > own_s[step] ? late_s[step] - own_s[step] : 0;
    printf("{\"rank\": %d, \"waited_s\": %f, \"in_calls_s\": %f}\n", rank, waited_s, in_calls_s);
    MPI_Finalize();
    return 0;
}
