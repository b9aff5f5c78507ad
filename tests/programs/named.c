/* Regions with known times. The argument names a scene. */
#include "common.h"

#include <jsi.h>
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank;

KEPT void relax(double seconds) { BURN(seconds); }
KEPT void check(void) { BURN(0.01); }

KEPT void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    NO_TAIL_CALL();
}

/* One call site in two regions, and rank 1 is late for only one of them. */
static void phases(void) {
    for (volatile int pass = 0; pass < 40; pass++) {
        jsi_region_begin(pass % 2 ? "Check" : "solve");
        if (pass % 2) check();
        if (pass % 2 == 0) relax(rank ? 0.04 : 0.02);
        meet();
        jsi_region_end(pass % 2 ? "Check" : "solve");
    }
}

static void recurse(int depth) {
    jsi_region_begin(depth % 3 ? "deep" : "between");
    if (depth) recurse(depth - 1);
    if (!depth) relax(0.2);
    jsi_region_end(depth % 3 ? "deep" : "between");
}

static void recursion(void) { recurse(5); }

static void endless_names(void) {
    char name[32];
    for (int step = 0; step < 100000; step++) {
        snprintf(name, sizeof name, "step %d", step);
        jsi_region_begin(name);
        jsi_region_end(name);
    }
}

static void endless_words(void) {
    jsi_region_begin("outer");
    for (int step = 0; step < 2000; step++) {
        const char name[] = {(char)('a' + step % 26), (char)('a' + step / 26 % 26), (char)('a' + step / 676), 0};
        jsi_region_begin(name);
        meet();
        jsi_region_end(name);
    }
    jsi_region_end("outer");
}

static void crossed(void) {
    char name[8] = "outer";
    jsi_region_begin(name);
    jsi_region_begin(memcpy(name, "inner", sizeof "inner"));
    jsi_region_end(memcpy(name, "outer", sizeof "outer"));
}

static void never_ended(void) {
    for (int step = 0; step < 5; step++) jsi_region_begin("open");
}

static void never_begun(void) { jsi_region_end("closed"); }

static void *on_thread(void *unused) {
    jsi_region_begin("thread");
    jsi_region_end("thread");
    return unused;
}

static void threads(void) {
    pthread_t thread;
    for (int i = 0; i < 200; i++)
        CHECK(pthread_create(&thread, NULL, on_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

KEPT void doze(void) {
    usleep(50000);
    NO_TAIL_CALL();
}

static void fault(void) {
    for (int step = 0; step < 200; step++) {
        BURN(0.002);
        jsi_region_begin("repair");
        if (rank == 1 && step >= 100 && step < 140) doze();
        jsi_region_end("repair");
        meet();
    }
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(phases),        SCENE(recursion), SCENE(endless_names),
                                   SCENE(endless_words), SCENE(crossed),   SCENE(never_ended),
                                   SCENE(never_begun),   SCENE(threads),   SCENE(fault)};
    jsi_region_begin("all");
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    play(scenes, sizeof scenes, count, arguments);
    MPI_Finalize();
    jsi_region_end("all");
    return 0;
}
