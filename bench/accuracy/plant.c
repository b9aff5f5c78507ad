/* A preloaded library that plants one fault inside any MPI program, and writes down what it did.
 *
 *     PLANT="PROGRAM RANK[-LAST] KIND BEGIN_S END_S STRENGTH FILE"
 *
 * Times count from the start of the process. Most kinds interrupt the program's own code, never MPI's, and add STRENGTH
 * times the time that it ran. With `growth` that is STRENGTH for each second since the beginning, and with `turns` the
 * ranks save it up and spend it in turns. `network` holds up each TCP send by STRENGTH times the time since the last.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define KEEP __attribute__((noinline))

enum { MAX_FRAMES = 64, BLOCK_BYTES = 1 << 18, PAGE_BYTES = 4096, SIGNAL_NUMBER = 7, WORDS = 7 };
static const double TICK_S = 0.002, LONGEST_HOLD_S = 0.02, TURN_S = 0.3;

static struct {
    bool active, network, grows, takes_turns;
    int rank, log;
    void (*misbehave)(double seconds);
    double begin_s, end_s, strength;
    double first_s, last_s, planted_s;
    const char *file;
    timer_t timer;
} plant;

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static struct timespec timespec_of(double seconds) {
    return (struct timespec){(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
}

KEEP static void planted_work(double seconds) {
    static volatile double sink = 1;
    for (double end_s = now_s() + seconds; now_s() < end_s;)
        for (int i = 0; i < 4000; i++) sink = sink * 0.999 + 0.001;
}

KEEP static void planted_sleep(double seconds) {
    struct timespec left = timespec_of(seconds);
    while (nanosleep(&left, &left) != 0) continue;
}

KEEP static void planted_pages(double seconds) {
    for (double end_s = now_s() + seconds; now_s() < end_s;) {
        volatile char *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) return;
        for (size_t at = 0; at < BLOCK_BYTES; at += PAGE_BYTES) block[at] = 1;
        munmap((void *)block, BLOCK_BYTES);
    }
}

KEEP static void planted_writes(double seconds) {
    for (double end_s = now_s() + seconds; now_s() < end_s;) (void)!pwrite(plant.log, &seconds, sizeof seconds, 0);
}

KEEP static void planted_syncs(double seconds) {
    for (double end_s = now_s() + seconds; now_s() < end_s;)
        if (pwrite(plant.log, &seconds, sizeof seconds, 0) > 0) fsync(plant.log);
}

/* To itself, since no other rank expects any. */
KEEP static void planted_messages(double seconds) {
    int started, finished, value = 0;
    if (PMPI_Initialized(&started) || PMPI_Finalized(&finished) || !started || finished) return;
    for (double end_s = now_s() + seconds; now_s() < end_s;)
        for (int i = 0; i < 100; i++)
            MPI_Sendrecv(&started, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static const struct {
    const char *name;
    void (*misbehave)(double seconds);
} kinds[] = {{"work", planted_work},     {"growth", planted_work},   {"turns", planted_work},
             {"sleep", planted_sleep},   {"network", planted_sleep}, {"pages", planted_pages},
             {"writes", planted_writes}, {"syncs", planted_syncs},   {"messages", planted_messages}};

static void misbehave(double seconds) {
    double before_s = now_s();
    plant.misbehave(seconds);
    if (plant.first_s == 0) plant.first_s = before_s;
    plant.last_s = now_s();
    plant.planted_s += plant.last_s - before_s;
}

static bool is_in_mpi(void) {
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    for (int i = 0; i < count; i++) {
        struct dl_find_object found;
        if (_dl_find_object(frames[i], &found) != 0) continue;
        const char *name = found.dlfo_link_map->l_name;
        if (strstr(name, "/libmpi") || strstr(name, "/libjsi") || strstr(name, "/libopen-pal")) return true;
    }
    return false;
}

static void wake_at(double time_s) {
    timer_settime(plant.timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = timespec_of(time_s)}, NULL);
}

static void on_tick(int number) {
    (void)number;
    int saved = errno;
    double seconds = plant.strength * TICK_S * (plant.grows ? now_s() - plant.begin_s : 1), turn = now_s() / TURN_S;
    if (plant.takes_turns)
        seconds = (long)turn % 2 == plant.rank % 2 && fmod(turn, 1) < 0.25 ? plant.strength * TURN_S / 2 : 0;
    if (seconds > 0 && !is_in_mpi()) misbehave(seconds);
    if (now_s() < plant.end_s) wake_at(now_s() + TICK_S);
    errno = saved;
}

static void hold_up(void) {
    static double previous_s;
    double time_s = now_s(), hold_s = plant.strength * (time_s - previous_s);
    if (time_s >= plant.begin_s && time_s < plant.end_s) misbehave(hold_s < LONGEST_HOLD_S ? hold_s : LONGEST_HOLD_S);
    previous_s = now_s();
}

EXPORT ssize_t writev(int file, const struct iovec *parts, int count) {
    if (plant.network && gettid() == getpid()) hold_up();
    return syscall(SYS_writev, file, parts, count);
}

static void start_timer(void) {
    void *frame;
    backtrace(&frame, 1); /* loads the unwinder, which a handler must not do */
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + SIGNAL_NUMBER};
    event._sigev_un._tid = gettid();
    sigaction(event.sigev_signo, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    if (timer_create(CLOCK_REALTIME, &event, &plant.timer) == 0) wake_at(plant.begin_s);
}

__attribute__((constructor)) static void start(void) {
    static char text[1024];
    const char *given = getenv("PLANT"), *rank = getenv("OMPI_COMM_WORLD_RANK"), *words[WORDS];
    if (!given || !rank) return;
    snprintf(text, sizeof text, "%s", given);
    char *rest = text;
    for (int i = 0; i < WORDS; i++) words[i] = strsep(&rest, i + 1 < WORDS ? " " : "");
    if (!words[WORDS - 1] || strcmp(words[0], program_invocation_short_name) != 0) return;
    const char *last = strchr(words[1], '-') ? strchr(words[1], '-') + 1 : words[1];
    plant.rank = (int)strtol(rank, NULL, 10);
    if (plant.rank < strtol(words[1], NULL, 10) || plant.rank > strtol(last, NULL, 10)) return;
    plant.active = true;
    plant.network = strcmp(words[2], "network") == 0;
    plant.grows = strcmp(words[2], "growth") == 0;
    plant.takes_turns = strcmp(words[2], "turns") == 0;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(words[2], kinds[i].name) == 0) plant.misbehave = kinds[i].misbehave;
    char log[32];
    snprintf(log, sizeof log, "planted.%d", plant.rank);
    if (plant.misbehave == planted_writes || plant.misbehave == planted_syncs)
        plant.log = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    plant.begin_s = now_s() + strtod(words[3], NULL);
    plant.end_s = now_s() + strtod(words[4], NULL);
    plant.strength = strtod(words[5], NULL);
    plant.file = words[6];
    if (!plant.network) start_timer();
}

__attribute__((destructor)) static void finish(void) {
    FILE *out = plant.active ? fopen(plant.file, "we") : NULL;
    if (!out) return;
    fprintf(out, "{\"begin_unix_s\": %.6f, \"end_unix_s\": %.6f, \"planted_s\": %.6f}\n", plant.first_s, plant.last_s,
            plant.planted_s);
    fclose(out);
}
