/* endings SCENE: after 30 barriers, rank 1 ends or stands still in one way or another. */
#include "common.h"

#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static int rank;

static void aborts(void) {
    if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 3);
}

static void sends_to_nobody(void) {
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

static void crashes(void) {
    if (rank == 1) *(volatile int *)(size_t)rank = 0;
}

static void exits(void) {
    if (rank == 1) exit(4);
}

static void is_terminated(void) {
    if (rank == 1) raise(SIGTERM);
}

static void waits_for_a_message(void) {
    MPI_Request request;
    int value, done = 0;
    if (rank == 0) return;
    MPI_Irecv(&value, 1, MPI_INT, rank - 1, 17, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE); /* the wait */
    while (!done) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        usleep(1000);
    }
}

KEPT void waits_for_input(void) {
    if (rank == 1) pause();
    NO_TAIL_CALL();
}

KEPT void computes_for_long(void) {
    while (rank == 1) BURN(1);
}

static void sleeps_in_turn(void) {
    if (rank == 0) pause();
    waits_for_a_message();
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(aborts),
                                   SCENE(crashes),
                                   SCENE(exits),
                                   SCENE(is_terminated),
                                   SCENE(sleeps_in_turn),
                                   SCENE(waits_for_input),
                                   SCENE(computes_for_long),
                                   SCENE(sends_to_nobody)};
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 30; round++) MPI_Barrier(MPI_COMM_WORLD);
    play(scenes, sizeof scenes, count, arguments);
    /* Asleep between polls, so that a hung job leaves the cores to others. */
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
