/* Known call paths. The argument names a scene. */
#include "common.h"

#include <mpi.h>
#include <unistd.h>

static volatile size_t length;

KEPT void print_numbers(void) {
    char text[64];
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.5; seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;)
        for (int i = 0; i < 1000; i++) length += (size_t)snprintf(text, sizeof text, "%.30g", 1.0 / (i + 3));
}

KEPT void rest(void) {
    usleep(500000); /* rests */
    NO_TAIL_CALL();
}

KEPT void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    NO_TAIL_CALL();
}

static void leaves(void) {
    print_numbers();
    rest();
    meet(); /* first meeting */
    meet(); /* second meeting */
    NO_TAIL_CALL();
}

/* Two chains that take turns on the same part of the stack, with frames larger than a sample's copy of it. */
#define CHAIN(name, seconds)                                                                                           \
    KEPT void name##_work(void) { BURN(seconds); }                                                                     \
    KEPT void name##_frame(void) {                                                                                     \
        volatile char large[60000];                                                                                    \
        large[0] = 0;                                                                                                  \
        name##_work();                                                                                                 \
        length += (size_t)large[0];                                                                                    \
    }                                                                                                                  \
    KEPT void name(void) {                                                                                             \
        name##_frame();                                                                                                \
        NO_TAIL_CALL();                                                                                                \
    }

CHAIN(left, 0.004)
CHAIN(right, 0.005)
CHAIN(long_one, 1.0)

static void large_frames(void) {
    for (int i = 0; i < 100; i++) left(), right();
    long_one();
    NO_TAIL_CALL();
}

/* The same, through one function. */
KEPT void shared_frame(void (*inner)(void)) {
    volatile char large[60000];
    large[0] = 0;
    inner();
    length += (size_t)large[0];
}

KEPT void from_left(void) {
    shared_frame(left_work);
    NO_TAIL_CALL();
}

KEPT void from_right(void) {
    shared_frame(right_work);
    NO_TAIL_CALL();
}

static void shared_large_frame(void) {
    for (int i = 0; i < 200; i++) from_left(), from_right();
}

KEPT void work(void) { BURN(0.004); }

KEPT void poll_until_done(MPI_Request *request) {
    for (int done = 0; !done; MPI_Test(request, &done, MPI_STATUS_IGNORE))
        for (volatile int turn = 0; turn < 100; turn = turn + 1) continue;
}

static void polling(void) {
    int rank = 0;
    MPI_Request request;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 50; i++) {
        work();
        if (rank) usleep(20000);
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        poll_until_done(&request);
    }
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(leaves), SCENE(large_frames), SCENE(shared_large_frame), SCENE(polling)};
    MPI_Init(&count, &arguments);
    play(scenes, sizeof scenes, count, arguments);
    MPI_Finalize();
    return 0;
}
