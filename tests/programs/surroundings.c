/* Programs whose set-up before MPI_Init, or whose timing, is legal but hard on a tool that lives in their process. */
#include <fcntl.h>
#include <fenv.h>
#include <link.h>
#include <mpi.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#ifdef LARGE_THREAD_STORAGE
/* As Fortran's threadprivate arrays are. It is larger than the default stack, out of which the C library takes it. */
__thread volatile char thread_storage[12 << 20];
#endif

static void take_steps(double seconds) {
    for (int step = 0; step < 20; step++) {
        BURN(seconds / 20);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void plain(void) {
    MPI_Init(NULL, NULL);
    take_steps(0.3);
}

static void arithmetic_traps(void) {
    const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
    feenableexcept(traps);
    int enabled = fegetexcept();
    plain();
    CHECK(fegetexcept() == enabled && !fetestexcept(traps));
}

/* Open MPI swaps a persistent request for a new one if the last message has not left its buffer yet. */
static void buffered_starts(void) {
    enum { BYTES = 100000, ROUNDS = 5, REQUESTS = 20 };
    static char message[BYTES], buffer[ROUNDS * REQUESTS * (BYTES + MPI_BSEND_OVERHEAD)];
    MPI_Request requests[REQUESTS];
    MPI_Status statuses[REQUESTS];
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Buffer_attach(buffer, sizeof buffer);
        for (int i = 0; i < REQUESTS; i++) MPI_Bsend_init(message, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
        for (int round = 0; round < ROUNDS; round++) {
            MPI_Start(requests);
            MPI_Startall(REQUESTS - 1, requests + 1);
            MPI_Waitall(REQUESTS, requests, statuses); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
        }
        for (int i = 0; i < REQUESTS; i++) MPI_Request_free(&requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < ROUNDS * REQUESTS; i++)
        MPI_Recv(message, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void have_a_child(void) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    if (waitpid(child, NULL, 0) != child) _exit(9);
}

static int call_under_the_lock(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    BURN(0.1); /* by now the helper waits for the loader */
    take_steps(0);
    have_a_child();
    return 1;
}

static void calls_inside_the_loader(void) {
    plain();
    dl_iterate_phdr(call_under_the_lock, NULL);
}

static volatile sig_atomic_t children;

static void fork_in_handler(int number) {
    (void)number;
    have_a_child();
    children = children + 1;
}

/* As a crash handler does that starts a debugger. */
static void forks_in_a_handler(void) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL); /* so that MPI's threads take none */
    MPI_Init(NULL, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    signal(SIGALRM, fork_in_handler);
    for (int wanted = 1; wanted <= 30; wanted++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
        while (children < wanted) MPI_Barrier(MPI_COMM_SELF);
    }
}

static void suspended(void) {
    sigset_t ending, none;
    sigemptyset(&none);
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    raise(SIGTERM);
    sigsuspend(&none);
    exit(0);
}

static void reused_stderr(void) {
    close(STDERR_FILENO);
    CHECK(open("results", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    plain();
}

/* From above MPI's own descriptors to beyond those of --events. */
static void replaced_descriptors(void) {
    enum { FIRST = 200, END = 700 };
    plain();
    int own = open("/proc/self/exe", O_RDONLY);
    for (int file = FIRST; file < END; file++) CHECK(dup2(own, file) == file);
    take_steps(0.3);
    for (int file = FIRST; file < END; file++) CHECK(lseek(file, 0, SEEK_CUR) == 0);
}

/* Linked with a library that has only these two functions. */
static void stand_in(void) {
    MPI_Comm copy = MPI_COMM_WORLD;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    exit(0);
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(plain),
                                   SCENE(arithmetic_traps),
                                   SCENE(buffered_starts),
                                   SCENE(calls_inside_the_loader),
                                   SCENE(forks_in_a_handler),
                                   SCENE(suspended),
                                   SCENE(stand_in),
                                   SCENE(reused_stderr),
                                   SCENE(replaced_descriptors)};
    play(scenes, sizeof scenes, count, arguments);
    MPI_Finalize();
    return 0;
}
