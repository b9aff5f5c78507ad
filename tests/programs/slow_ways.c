/* Two ranks make steps for a number of seconds, and are slow or stand still in the way that the first argument names.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define WORK(length, value)                                                                                            \
    for (long i = 0; i < (length); i++) (sink = sink * 0.999 + (value))

enum { UNRECEIVED = 20000, BLOCK_BYTES = 8 << 20, PAGE_BYTES = 4096 };

static volatile double sink;
static int rank;

KEEP static void advance(void) { WORK(200000, 1); }
KEEP static void report_progress(void) { WORK(600000, 2); }
KEEP static void search_history(long length) { WORK(length, 3); }

KEEP static void never_converges(void) {
    for (;;) WORK(1000, 4);
}

KEEP static void write_values(int file) {
    for (int i = 0; i < 5000; i++) (void)!pwrite(file, &i, sizeof i, 0);
}

KEEP static void map_afresh(void) {
    volatile char *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)block, BLOCK_BYTES, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < BLOCK_BYTES; at += PAGE_BYTES) block[at] = 1;
    munmap((void *)block, BLOCK_BYTES);
}

KEEP static void exchange_values(int count) {
    for (int i = 0, value; i < count; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, !rank, 1, &value, 1, MPI_INT, !rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

KEEP static void send_unwanted(void) {
    for (int i = 0; i < UNRECEIVED; i++) MPI_Send(&i, 1, MPI_INT, !rank, 2, MPI_COMM_WORLD);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it is the fault */
KEEP static void post_and_forget(void) {
    static int value;
    MPI_Request request;
    for (int i = 0; i < 10; i++) MPI_Irecv(&value, 1, MPI_INT, !rank, 2, MPI_COMM_WORLD, &request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void *read_on(void *unused) {
    char bytes[4096];
    for (int file = open("/proc/self/exe", O_RDONLY);; usleep(50000)) (void)!pread(file, bytes, sizeof bytes, 0);
    return unused;
}

static void stand_still(const char *way) {
    pthread_t reader;
    if (strcmp(way, "all_sleep") == 0) sleep(1000);
    if (rank == 1 && strcmp(way, "endless_loop") == 0) never_converges();
    if (rank == 1 && strcmp(way, "child") == 0) (void)!system("while :; do sleep 0.1; done"); /* NOLINT(cert-env33-c) */
    if (rank == 1 && strcmp(way, "reader") == 0 && pthread_create(&reader, NULL, read_on, NULL) == 0)
        pthread_join(reader, NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *way = argv[1];
    int file = strcmp(way, "writes") == 0 ? open(rank ? "values.1" : "values.0", O_WRONLY | O_CREAT, 0600) : -1;
    if (strcmp(way, "unreceived") == 0) send_unwanted();
    double end_s = MPI_Wtime() + strtod(argv[2], NULL);
    for (int step = 0, going = 1, value = 0; going; step++) {
        advance();
        if (file >= 0) write_values(file);
        if (strcmp(way, "pages") == 0) map_afresh();
        if (strcmp(way, "growth") == 0) search_history(500L * step);
        if (strcmp(way, "leak") == 0) post_and_forget();
        if (strcmp(way, "serial") == 0) MPI_Barrier(MPI_COMM_WORLD);
        if (strcmp(way, "serial") == 0 && rank == 0) report_progress();
        if (step == 200) stand_still(way);
        if (step != 200 || rank != 0 || strcmp(way, "skip") != 0) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (strcmp(way, "skip") != 0) exchange_values(strcmp(way, "messages") == 0 ? 5000 : 20);
        going = MPI_Wtime() < end_s;
        MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
