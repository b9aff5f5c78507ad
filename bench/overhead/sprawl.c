/* Makes very many of whatever a tool keeps a table of, and prints the rank's peak resident size, and the memory that
 * it shares with no other process at the end. JSI takes nothing from the C library's heap, so that part is MPI's.
 *
 *     sprawl SECONDS CALL_PATHS THREADS COMMUNICATORS     on one rank */
#include "base/clock.h"
#include "base/text.h"

#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS = 256, MAX_DEPTH = 100, MAX_THREADS = 4096, MAX_COMMUNICATORS = 1 << 14, STACK_BYTES = 256 << 10 };

static unsigned path_count, thread_count, communicator_count;
static MPI_Comm communicators[MAX_COMMUNICATORS];
static MPI_Request requests[MAX_COMMUNICATORS];
static pthread_barrier_t all_threads;
static uint64_t until_ns;
static double private_mib, heap_mib;

#define CALL(number)                                                                                                   \
    case number:                                                                                                       \
        MPI_Sendrecv(&out, 1, MPI_INT, 0, number, &in, 1, MPI_INT, 0, number, comm, MPI_STATUS_IGNORE);                \
        break;
#define CALLS_4(first) CALL(first) CALL((first) + 1) CALL((first) + 2) CALL((first) + 3)
#define CALLS_16(first) CALLS_4(first) CALLS_4((first) + 4) CALLS_4((first) + 8) CALLS_4((first) + 12)
#define CALLS_64(first) CALLS_16(first) CALLS_16((first) + 16) CALLS_16((first) + 32) CALLS_16((first) + 48)

/* Each call at each depth is a path of its own. The file is built without optimisation, which would merge them. */
static void call_along(unsigned path, MPI_Comm comm) {
    int out = 0, in;
    if (path >= CALLS) {
        call_along(path - CALLS, comm);
        return;
    }
    switch (path) {
        CALLS_64(0) CALLS_64(64) CALLS_64(128) CALLS_64(192);
    default: break;
    }
}

static double status_mib(const char *key) {
    char text[8192];
    jsi_read_small_file("/proc/self/status", text, sizeof text);
    const char *line = strstr(text, key);
    return line ? strtod(line + strlen(key), NULL) / 1024 : 0;
}

/* Newer kernels leave the rings of perf events out of the resident size. */
static double perf_rings_mib(void) {
    char line[512], *end;
    double bytes = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && fgets(line, sizeof line, maps)) {
        uintptr_t begin = strtoull(line, &end, 16);
        if (strstr(line, "[perf_event]")) bytes += (double)(strtoull(end + 1, NULL, 16) - begin);
    }
    if (maps) fclose(maps);
    return bytes / (1 << 20);
}

/* All threads live to the end, so that a tool cannot hand one's memory to the next. */
static void *make_calls(void *argument) {
    enum { CALLS_IN_A_ROW = 200 };
    unsigned seed = (unsigned)(uintptr_t)argument;
    /* Or else a tool's frames would reach into a further page on all stacks or on none. */
    volatile char *offset = __builtin_alloca(1 + (size_t)rand_r(&seed) % 4096);
    offset[0] = 0;
    pthread_barrier_wait(&all_threads);
    do {
        for (int i = 0; i < CALLS_IN_A_ROW; i++)
            call_along((unsigned)rand_r(&seed) % path_count,
                       communicators[(unsigned)rand_r(&seed) % communicator_count]);
    } while (jsi_now_ns() < until_ns);
    pthread_barrier_wait(&all_threads);
    if (!argument) {
        private_mib = status_mib("RssAnon:") + perf_rings_mib();
        heap_mib = (double)mallinfo2().arena / (1 << 20);
    }
    pthread_barrier_wait(&all_threads);
    return NULL;
}

static void give_up(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    MPI_Abort(MPI_COMM_WORLD, 2);
}

static unsigned count_from(const char *text, unsigned most) {
    unsigned long count = strtoul(text, NULL, 10);
    if (count < 1 || count > most) give_up("sprawl: a count is out of range");
    return (unsigned)count;
}

static void run_threads(void) {
    static pthread_t threads[MAX_THREADS];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    pthread_barrier_init(&all_threads, NULL, thread_count);
    for (uintptr_t i = 1; i < thread_count; i++)
        if (pthread_create(&threads[i], &small_stack, make_calls, (void *)i)) give_up("sprawl: cannot start a thread");
    make_calls(NULL);
    for (unsigned i = 1; i < thread_count; i++) pthread_join(threads[i], NULL);
}

/* Leaves a request in flight on each. */
static void make_communicators(void) {
    for (unsigned i = 0; i < communicator_count; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &communicators[i]);
        MPI_Irecv(NULL, 0, MPI_INT, 0, CALLS, communicators[i], &requests[i]);
    }
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (argc != 5) give_up("usage: sprawl SECONDS CALL_PATHS THREADS COMMUNICATORS");
    path_count = count_from(argv[2], CALLS * MAX_DEPTH);
    thread_count = count_from(argv[3], level == MPI_THREAD_MULTIPLE ? MAX_THREADS : 1);
    communicator_count = count_from(argv[4], MAX_COMMUNICATORS);
    make_communicators();
    until_ns = jsi_now_ns() + (uint64_t)(1e9 * strtod(argv[1], NULL));
    run_threads();
    for (unsigned i = 0; i < communicator_count; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Request_free(&requests[i]);
    }
    MPI_Finalize();
    /* getrusage would give the launcher's peak where that is higher, since it survives exec. */
    printf("peak_mib=%.3f private_mib=%.3f heap_mib=%.3f\n", status_mib("VmHWM:"), private_mib, heap_mib);
    return 0;
}
