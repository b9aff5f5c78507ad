/* habits SCENE: does one thing that profilers are known to disturb, and exits 9 if it was disturbed. Needs no MPI, but
 * with -DWITH_MPI it does it as a rank. */
#include "common.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static volatile sig_atomic_t ticks;

KEPT void compute(double seconds) { BURN(seconds); }

static void sleeps(void) {
    for (int round = 0; round < 300; round++) {
        compute(0.0005);
        CHECK(nanosleep(&(struct timespec){0, 100000}, NULL) == 0);
        CHECK(poll(NULL, 0, 1) == 0);
    }
}

static void count_tick(int number) { ticks += number > 0; }

static void own_signals(void) {
    srand(3);
    int first = rand();
    srand(3);
    CHECK(signal(SIGPROF, count_tick) == SIG_DFL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    errno = EDOM;
    compute(0.3);
    CHECK(ticks == 1 && errno == EDOM && rand() == first);
    CHECK(!dlopen("libpapi.so", RTLD_LAZY | RTLD_NOLOAD));
    const int numbers[] = {SIGURG, SIGTERM, SIGUSR2, SIGXCPU, SIGRTMIN + 2 /* PAPI's */};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        CHECK(sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL);
        CHECK(signal(numbers[i], count_tick) == SIG_DFL);
    }
    compute(0.1);
    CHECK(ticks == 1);
    raise(SIGTERM);
    CHECK(ticks == 2);
}

static int visit(struct dl_phdr_info *module, size_t size, void *count) {
    (void)module, (void)size;
    return ++*(int *)count < 0;
}

static void *churn(void *unused) {
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.02; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        int count = 0;
        void *library = dlopen("libanl.so.1", RTLD_NOW), *volatile block = malloc(200000);
        dl_iterate_phdr(visit, &count);
        free(block);
        CHECK(library && dlclose(library) == 0);
    }
    return unused;
}

static void loader_and_threads(void) {
    for (int round = 0; round < 10; round++) {
        pthread_t other;
        CHECK(pthread_create(&other, NULL, churn, NULL) == 0);
        churn(NULL);
        pthread_join(other, NULL);
    }
}

static void own_unwinder(void) {
    static const char *const names[] = {"backtrace", "_Unwind_RaiseException", "_Unwind_Backtrace"};
    void *frames[8];
    compute(0.1);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        Dl_info found;
        void *address = dlsym(RTLD_DEFAULT, names[i]);
        CHECK(!address ||
              (dladdr(address, &found) && !strstr(found.dli_fname, "unwind") && !strstr(found.dli_fname, "jsi")));
    }
    CHECK(backtrace(frames, 8) >= 3);
}

static void descriptors(void) {
    struct stat about;
    int first = open("/dev/null", O_RDONLY);
    compute(0.1);
    CHECK(close(first) == 0 && open("/dev/null", O_RDONLY) == first);
    for (int file = 3; file < 1024; file++) close(file);
    int own = open("own-file", O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (int file = own + 1; file < 600; file++) dup2(own, file);
    dup2(own, STDERR_FILENO);
    compute(0.5);
    nanosleep(&(struct timespec){1, 0}, NULL);
    CHECK(fstat(own, &about) == 0 && about.st_size == 0);
}

static void children(void) {
    for (int round = 0; round < 24; round++) {
        int status = 0;
        compute(0.005);
        pid_t child = fork();
        if (child == 0) {
            if (round % 4 == 0)
                execlp("sh", "sh", "-c", "i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done; exit 5", NULL);
            if (round % 4 == 1) churn(NULL);
            if (round % 4 == 2) raise(SIGUSR2);
            _exit(5);
        }
        CHECK(waitpid(child, &status, 0) == child);
        CHECK(round % 4 == 2 ? WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR2 : WEXITSTATUS(status) == 5);
    }
    CHECK(system("exit 0") == 0 && wait(NULL) < 0 && errno == ECHILD);
}

static void generated_code(void) {
#if defined(__x86_64__)
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + sizeof count_down);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4) ((void (*)(long))code)(10000000);
}

KEPT void *worker(void *unused) {
    BURN(0.4);
    return unused;
}

static void worker_thread(void) {
    pthread_t other;
    pthread_create(&other, NULL, worker, NULL);
    compute(0.4);
    pthread_join(other, NULL);
}

static void *outlive_main(void *unused) {
    compute(0.1);
    printf("the last thread ends\n");
    return unused;
}

static void main_thread_leaves(void) {
    pthread_t other;
    pthread_create(&other, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

static void user_namespace(void) { printf("%d\n", unshare(CLONE_NEWUSER)); }

KEPT void touch_memory(void) {
    const size_t size = 8 << 20;
    char *block = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(block, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096) block[at] = 1;
    munmap(block, size);
    NO_TAIL_CALL();
}

/* 100 times 2,048 page faults. Prints the share of the CPU time that they took. */
static void page_faults(void) {
    double faulting_s = 0;
    for (int round = 0; round < 100; round++) {
        double began_s = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        touch_memory();
        double took_s = seconds_on(CLOCK_THREAD_CPUTIME_ID) - began_s;
        faulting_s += took_s;
        compute(took_s / 2);
    }
    printf("%f\n", faulting_s / seconds_on(CLOCK_THREAD_CPUTIME_ID));
}

static void page_faults_for_long(void) {
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 2) page_faults();
}

KEPT void busy_handler(int number) { BURN(number > 0 ? 0.2 : 0); }

KEPT void interrupted(void) {
    signal(SIGUSR1, busy_handler);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

KEPT void realigned(int size) {
    _Alignas(64) volatile char fixed[64], *varying = __builtin_alloca((size_t)size);
    fixed[0] = varying[0] = 0;
    interrupted();
    fixed[1] = fixed[0];
}

static void odd_frames(void) {
    realigned(100 + ticks);
    NO_TAIL_CALL();
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(sleeps),         SCENE(own_signals),   SCENE(loader_and_threads),
                                   SCENE(own_unwinder),   SCENE(descriptors),   SCENE(children),
                                   SCENE(generated_code), SCENE(worker_thread), SCENE(main_thread_leaves),
                                   SCENE(user_namespace), SCENE(page_faults),   SCENE(page_faults_for_long),
                                   SCENE(odd_frames)};
#ifdef WITH_MPI
    int given;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &given);
#endif
    play(scenes, sizeof scenes, count, arguments);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
