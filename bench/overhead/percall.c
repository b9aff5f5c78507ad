/* What a tool adds to an MPI call. Short blocks through MPI_, which a tool intercepts, take turns with the same blocks
 * through PMPI_, which it does not, so changes in the machine's speed fall on both alike. The CPU time of all other
 * threads is charged to the tool, and no block is left out, so work that a tool puts off still counts.
 *
 *     percall SECONDS     one rank measures calls and failed polls; two measure ping-pong */
#include "base/clock.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_CALLS = 4000, WORDS = 4, DATA_TAG = 3, UNUSED_TAG = 4 };
/* Past a tool's start-up, and past the first second, which ours traces whole. */
static const uint64_t WARM_UP_NS = 1100 * JSI_MS;

static int rank;
static double sent[WORDS], received[WORDS];

/* Defines `name`_seen and `name`_unseen, which repeat a step of `calls` calls. MPI() names a function of MPI. */
#define SEEN(function) MPI_##function
#define UNSEEN(function) PMPI_##function
#define BLOCKS(name, calls, step)                                                                                      \
    static void name##_seen(void) {                                                                                    \
        for (int done = 0; done < BLOCK_CALLS; done += (calls)) step(SEEN);                                            \
    }                                                                                                                  \
    static void name##_unseen(void) {                                                                                  \
        for (int done = 0; done < BLOCK_CALLS; done += (calls)) step(UNSEEN);                                          \
    }

#define HALO_STEP(MPI)                                                                                                 \
    do {                                                                                                               \
        MPI_Request requests[2];                                                                                       \
        MPI(Irecv)(received, WORDS, MPI_DOUBLE, rank, DATA_TAG, MPI_COMM_WORLD, requests);                             \
        MPI(Isend)(sent, WORDS, MPI_DOUBLE, rank, DATA_TAG, MPI_COMM_WORLD, requests + 1);                             \
        MPI(Waitall)(2, requests, MPI_STATUSES_IGNORE);                                                                \
        MPI(Allreduce)(sent, received, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);                                        \
    } while (0)
BLOCKS(halo, 4, HALO_STEP)

static MPI_Request never_done;
#define POLL_STEP(MPI)                                                                                                 \
    do {                                                                                                               \
        int found;                                                                                                     \
        MPI(Test)(&never_done, &found, MPI_STATUS_IGNORE);                                                             \
        MPI(Iprobe)(MPI_ANY_SOURCE, DATA_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);                              \
    } while (0)
BLOCKS(poll, 2, POLL_STEP)

/* A rank's two calls span two trips, so the time of a call is the latency. */
#define PING_PONG_STEP(MPI)                                                                                            \
    do {                                                                                                               \
        if (rank == 0) MPI(Send)(sent, 1, MPI_DOUBLE, 1, DATA_TAG, MPI_COMM_WORLD);                                    \
        MPI(Recv)(received, 1, MPI_DOUBLE, 1 - rank, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);                     \
        if (rank == 1) MPI(Send)(sent, 1, MPI_DOUBLE, 0, DATA_TAG, MPI_COMM_WORLD);                                    \
    } while (0)
BLOCKS(ping_pong, 2, PING_PONG_STEP)

static void two_clock_reads(void) {
    for (int done = 0; done < BLOCK_CALLS; done++) {
        volatile uint64_t length = -jsi_ticks() + jsi_ticks();
        (void)length;
    }
}

static double cpu_ns_of(void (*block)(void)) {
    uint64_t began_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    block();
    return (double)(jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
}

static double other_threads_ns(void) {
    return (double)jsi_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - (double)jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool all_go_on(uint64_t until_ns) {
    int go_on = jsi_now_ns() < until_ns;
    PMPI_Bcast(&go_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return go_on;
}

static void measure(const char *name, void (*seen)(void), void (*unseen)(void), uint64_t warm_up_ns, double seconds) {
    for (uint64_t until_ns = jsi_now_ns() + warm_up_ns; all_go_on(until_ns);) seen();
    double seen_ns = -other_threads_ns(), unseen_ns = 0, floor_ns = 0, calls = 0;
    uint64_t until_ns = jsi_now_ns() + (uint64_t)(1e9 * seconds);
    do {
        seen_ns += cpu_ns_of(seen);
        unseen_ns += cpu_ns_of(unseen);
        floor_ns += cpu_ns_of(two_clock_reads);
        calls += BLOCK_CALLS;
    } while (all_go_on(until_ns));
    seen_ns += other_threads_ns();
    if (rank != 0) return;
    printf("%s_ns=%.3f %s_bare_ns=%.3f %s_floor_ns=%.3f\n", name, seen_ns / calls, name, unseen_ns / calls, name,
           floor_ns / calls);
}

int main(int argc, char **argv) {
    int rank_count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0) || rank_count > 2) {
        fputs("usage, on one or two ranks: percall SECONDS\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    jsi_clock_choose();
    if (rank_count == 2) {
        measure("ping_pong", ping_pong_seen, ping_pong_unseen, WARM_UP_NS, seconds);
    } else {
        measure("call", halo_seen, halo_unseen, WARM_UP_NS, seconds);
        MPI_Irecv(received, 1, MPI_DOUBLE, rank, UNUSED_TAG, MPI_COMM_WORLD, &never_done);
        measure("poll", poll_seen, poll_unseen, WARM_UP_NS / 5, seconds / 2);
        MPI_Send(sent, 1, MPI_DOUBLE, rank, UNUSED_TAG, MPI_COMM_WORLD);
        MPI_Wait(&never_done, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
