/* taken_signal SCENE: takes SIGURG, as PETSc does, while the CPU-time timer samples it, and exits 9 if a signal of that
 * timer reaches its handler. With -DSLOW_TIMER it is a library to preload, which draws out the start of each timer. */
#include "common.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#ifdef SLOW_TIMER

volatile int timer_starts;

int timer_settime(timer_t timer, int flags, const struct itimerspec *time, struct itimerspec *before) {
    __typeof__(timer_settime) *next = dlsym(RTLD_NEXT, "timer_settime");
    bool starts = time->it_value.tv_nsec != 0;
    timer_starts += starts;
    if (starts) usleep(50000);
    int result = next(timer, flags, time, before);
    if (starts) usleep(50000);
    return result;
}

#else

static volatile sig_atomic_t caught;

static void catch_signal(int number) { caught = number; }

KEPT void compute(double seconds) { BURN(seconds); }
KEPT void afterwards(double seconds) { BURN(seconds); }

static void as_a_timer_starts(void) {
    volatile int *starts = dlsym(RTLD_DEFAULT, "timer_starts");
    for (int before = *starts; *starts == before;) continue;
    CHECK(signal(SIGURG, catch_signal) == SIG_DFL);
}

static bool is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGURG);
}

static void mask(int how) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    sigprocmask(how, &only, NULL);
}

static void wait_for_the_timer(void) {
    mask(SIG_BLOCK);
    while (!is_pending()) continue;
}

static void while_pending(void) {
    wait_for_the_timer();
    CHECK(signal(SIGURG, catch_signal) == SIG_DFL && !is_pending());
    mask(SIG_UNBLOCK);
}

/* What `signal` is to a program that is compiled with -std=c11. Its handler serves once. */
static void in_iso_c(void) {
    wait_for_the_timer();
    mask(SIG_UNBLOCK);
    CHECK(__sysv_signal(SIGTERM, catch_signal) == SIG_DFL && raise(SIGTERM) == 0 && caught == SIGTERM);
    caught = 0;
    CHECK(__sysv_signal(SIGTERM, SIG_DFL) == SIG_DFL && __sysv_signal(SIGKILL, catch_signal) == SIG_ERR);
    CHECK(__sysv_signal(SIGURG, catch_signal) == SIG_DFL);
}

static void for_a_moment(void) {
    wait_for_the_timer();
    mask(SIG_UNBLOCK);
    signal(SIGURG, signal(SIGURG, catch_signal));
    afterwards(0.5);
}

int main(int count, char **words) {
    static const scene scenes[] = {SCENE(as_a_timer_starts), SCENE(while_pending), SCENE(in_iso_c),
                                   SCENE(for_a_moment)};
    play(scenes, sizeof scenes, count, words);
    compute(0.2);
    CHECK(!caught);
    return 0;
}

#endif
