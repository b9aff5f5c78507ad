/* Teams of two OpenMP threads. The first argument chooses what they do. With -DWITH_MPI each rank does it. Tests find
 * a construct's line by the comment on it. */
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define APART __attribute__((noinline))

static int rank;
static volatile int sink;

/* Returns how long it took. */
static inline __attribute__((always_inline)) double spin(double seconds) {
    double begin = omp_get_wtime(), now = begin;
    for (; now < begin + seconds; now = omp_get_wtime())
        for (int i = 0; i < 500; i++) sink = i;
    return now - begin;
}

/* The same, asleep. Threads that spin on one core would preempt each other just outside their timers. */
static double doze(double seconds) {
    double begin = omp_get_wtime();
    usleep((useconds_t)(1e6 * seconds));
    return omp_get_wtime() - begin;
}

static void meet(void) {
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

static int fibonacci(int n) {
    int a = 0, b = 0;
    if (n < 2) return n;
#pragma omp task shared(a) /* recursive task */
    a = fibonacci(n - 1);
    b = fibonacci(n - 2);
#pragma omp taskwait /* taskwait */
    return a + b;
}

static void constructs(void) {
    omp_lock_t lock;
    int sum = 0, locked = 0, answer = 0;
    omp_init_lock(&lock);
    for (int step = 0; step < 10; step++) {
#pragma omp parallel num_threads(2) /* parallel */
        {
#pragma omp for schedule(dynamic) /* loop */
            for (int i = 0; i < 4; i++) sink = i;
#pragma omp critical /* critical */
            sum++;
#pragma omp barrier              /* barrier */
            omp_set_lock(&lock); /* lock */
            locked++;
            omp_unset_lock(&lock);
#pragma omp single /* single */
            answer = fibonacci(10);
        }
    }
    printf("%d %d %d\n", sum, locked, answer);
}

static int untied_fibonacci(int n) {
    int a = 0, b = 0;
    if (n < 2) return n;
#pragma omp task shared(a) untied
    a = untied_fibonacci(n - 1);
#pragma omp task shared(b) if (n > 5)
    b = untied_fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void untied(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
    printf("%d\n", untied_fibonacci(20));
}

static void nested(void) {
    omp_set_max_active_levels(2);
    for (int step = 0; step < 10; step++) {
#pragma omp parallel num_threads(2) /* outer */
        {
#pragma omp parallel num_threads(2) /* inner */
            spin(100e-6);
            sink = 0;
        }
    }
}

/* Thread 0 works three times as long as thread 1, and rank 1 twice as long as rank 0. Then thread 0 goes on alone. */
static void uneven(void) {
    double work[2] = {0}, serial = 0, in_regions = 0, begin = omp_get_wtime();
    for (int step = 0; step < 50; step++) {
        double forked = omp_get_wtime();
#pragma omp parallel num_threads(2) /* uneven */
        work[omp_get_thread_num()] += doze((rank + 1) * (omp_get_thread_num() ? 4e-3 : 12e-3));
        in_regions += omp_get_wtime() - forked;
        serial += doze(4e-3);
        meet();
    }
    printf("{\"rank\": %d, \"work_s\": [%f, %f], \"serial_s\": %f, \"region_s\": %f, \"wall_s\": %f}\n", rank, work[0],
           work[1], serial, in_regions, omp_get_wtime() - begin);
}

/* The threads work in turns, first with barriers between them and then under a lock. */
static void turns(void) {
    double work = 0, begin = omp_get_wtime();
#pragma omp parallel num_threads(2) reduction(+ : work)
    for (int step = 0; step < 20; step++) {
        if (step % 2 == omp_get_thread_num()) work += doze(20e-3);
#pragma omp barrier
#pragma omp critical
        work += doze(10e-3);
#pragma omp barrier
#pragma omp master
        meet();
    }
    printf("{\"work_s\": %f, \"wall_s\": %f}\n", work, omp_get_wtime() - begin);
}

static void two_loops(void) {
    for (int step = 0; step < 5000; step++) {
#pragma omp parallel num_threads(2)
        {
#pragma omp for
            for (int i = 0; i < 100; i++) sink = i;
#pragma omp for
            for (int i = 0; i < 100; i++) sink = -i;
        }
    }
}

/* By its own clock, so that it gets as many samples on a busy machine. */
APART static void worker_part(double seconds) {
    struct timespec begin, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    do {
        spin(200e-6);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((double)(now.tv_sec - begin.tv_sec) + 1e-9 * (double)(now.tv_nsec - begin.tv_nsec) < seconds);
}

APART static void kernel(double seconds) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) worker_part(seconds);
    sink = 0;
}

APART static void long_caller(void) { kernel(15e-3), sink = 1; }
APART static void short_caller(void) { kernel(5e-3), sink = 2; }

static void callers(void) {
    for (int step = 0; step < 30; step++) long_caller(), short_caller();
}

static void faults(void) {
    const size_t pages = 2000, page_bytes = (size_t)getpagesize();
    char *memory = mmap(NULL, pages * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page_bytes, MADV_NOHUGEPAGE);
#pragma omp parallel num_threads(2) /* faults */
    for (size_t i = 0; omp_get_thread_num() == 1 && i < pages; i++) memory[i * page_bytes] = 1;
}

static void endless(void) {
#pragma omp parallel num_threads(2)
    spin(600);
}

static void forks(void) {
    constructs();
    fflush(stdout);
    pid_t child = fork();
    if (!child) nested(), _exit(0);
    waitpid(child, NULL, 0);
}

static void surroundings(void) {
    int cores[2] = {0};
    char name[32] = "";
#pragma omp parallel num_threads(2)
    cores[omp_get_thread_num()] = sched_getcpu();
    FILE *file = fopen("/proc/self/comm", "r");
    if (file && fscanf(file, "%31s", name) == 1)
        printf("{\"cores\": [%d, %d], \"name\": \"%s\", \"preload\": \"%s\"}\n", cores[0], cores[1], name,
               getenv("LD_PRELOAD"));
    if (file) fclose(file);
}

#ifdef WITH_SCAN
static void scan(void) {
    int sum = 0, sums[100];
#pragma omp parallel for num_threads(2) reduction(inscan, + : sum)
    for (int i = 0; i < 100; i++) {
        sum += i;
#pragma omp scan inclusive(sum)
        sums[i] = sum;
    }
    printf("%d\n", sums[99]);
}
#endif

#ifdef __clang__
static void controlled(void) {
    const omp_control_tool_t commands[] = {omp_control_tool_start, omp_control_tool_pause, omp_control_tool_start,
                                           omp_control_tool_end, omp_control_tool_start};
    for (int i = 0; i < 5; i++) {
        printf("%d ", omp_control_tool(commands[i], 0, NULL));
        for (int step = 0; step < 1 << i; step++) kernel(10e-3);
    }
}
#endif

static APART void use_stack(void) {
    volatile char large[80 << 20];
    for (size_t end = sizeof large; end; end -= 4096) sink = (unsigned char)(large[end - 1] = 1);
}

static void deep(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num()) use_stack();
}

static void awkward(int count) {
    size_t dynamic = 0, ordered = 0, end = 20 * (size_t)count;
    int values[count];
#pragma omp parallel for num_threads(2) schedule(dynamic, 2) reduction(+ : dynamic)
    for (size_t i = end; i > 0; i--) dynamic += i;
#pragma omp parallel for num_threads(2) schedule(runtime) ordered
    for (size_t i = end; i > end - 9; i -= 3) {
#pragma omp ordered
        ordered = 1000 * ordered + i;
    }
    values[count - 1] = 7;
#ifndef __clang__ /* which copies no array of variable length */
#pragma omp task if (count < 0) firstprivate(values)
    values[count - 1]++;
#endif
    printf("%zu %zu %d\n", dynamic, ordered, values[count - 1]);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
#ifdef WITH_MPI
    int provided;
    kernel(1e-3); /* before the rank's start */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
#ifdef WITH_SCAN
    scan();
#endif
#ifdef WITH_ALLOCATOR
    omp_free(omp_alloc(8, omp_default_mem_alloc), omp_default_mem_alloc);
#endif
#ifdef __clang__
    if (!strcmp(mode, "controlled")) controlled();
#endif
    if (!strcmp(mode, "constructs")) constructs();
    if (!strcmp(mode, "awkward")) awkward(argc + 3);
    if (!strcmp(mode, "deep")) deep();
    if (!strcmp(mode, "untied")) untied();
    if (!strcmp(mode, "nested")) nested();
    if (!strcmp(mode, "uneven")) uneven();
    if (!strcmp(mode, "turns")) turns();
    if (!strcmp(mode, "two_loops")) two_loops();
    if (!strcmp(mode, "callers")) callers();
    if (!strcmp(mode, "faults")) faults();
    if (!strcmp(mode, "endless")) endless();
    if (!strcmp(mode, "forks")) forks();
    if (!strcmp(mode, "surroundings")) surroundings();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
