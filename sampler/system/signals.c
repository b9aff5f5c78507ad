#include "sampler/system/signals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's own, past the preloaded one. */
extern int __sigaction(int number, const struct sigaction *action, struct sigaction *previous);

static jsi_signal_handler *stand_ins[NSIG];
static void (*stoppers[NSIG])(void);
static void (*say_last_words)(int number);
/* The program's calls that are setting an action, and the process that holds the signal. Each side announces itself
 * before it looks for the other. A child of fork inherits the holder's id, but not the thread that would let go. */
static uint32_t setters[NSIG];
static pid_t holders[NSIG];

static bool is_ours(int number, const struct sigaction *action) {
    return action->sa_sigaction && action->sa_sigaction == JSI_LOAD(stand_ins[number]);
}

static struct sigaction stand_in(int number) {
    return (struct sigaction){.sa_sigaction = JSI_LOAD(stand_ins[number]),
                              .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
}

static bool is_borrowed(int number) {
    struct sigaction present;
    return __sigaction(number, NULL, &present) == 0 && is_ours(number, &present);
}

static bool keep_setters_out(int number) {
    __atomic_store_n(&holders[number], getpid(), __ATOMIC_SEQ_CST);
    return !__atomic_load_n(&setters[number], __ATOMIC_SEQ_CST);
}

bool jsi_signal_borrow(int number, jsi_signal_handler *handler, void (*stop_sending)(void)) {
    __atomic_store_n(&stoppers[number], stop_sending, __ATOMIC_SEQ_CST);
    JSI_STORE(stand_ins[number], handler);
    if (is_borrowed(number)) return true;
    struct sigaction present, ours = stand_in(number);
    /* A call that does not wait for the holder may set a handler between the look and the change. */
    if (keep_setters_out(number) && __sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL &&
        __sigaction(number, &ours, &present) == 0 && present.sa_handler != SIG_DFL)
        __sigaction(number, &present, NULL);
    jsi_signal_let_go(number);
    return is_borrowed(number);
}

bool jsi_signal_hold(int number) {
    if (keep_setters_out(number) && is_borrowed(number)) return true;
    jsi_signal_let_go(number);
    return false;
}

void jsi_signal_let_go(int number) { JSI_RELEASE(holders[number], 0); }

static void give_back(int number) {
    void (*stop_sending)(void) = __atomic_load_n(&stoppers[number], __ATOMIC_SEQ_CST);
    if (!stop_sending) return;
    int saved_errno = errno;
    /* The C library's sleeps are points of cancellation, which sigaction is not. */
    while (__atomic_load_n(&holders[number], __ATOMIC_SEQ_CST) == getpid())
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20 * JSI_US}, NULL);
    stop_sending();
    /* Where the default is to do nothing, setting it discards the signal on every thread that has it pending. */
    if (is_borrowed(number)) __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    errno = saved_errno;
}

int jsi_signal_action(__typeof__(sigaction) *next, int number, const struct sigaction *action,
                      struct sigaction *previous) {
    if (number <= 0 || number >= NSIG) return next(number, action, previous);
    bool takes = action && action->sa_handler != SIG_DFL;
    __atomic_fetch_add(&setters[number], takes, __ATOMIC_SEQ_CST);
    if (takes) give_back(number);
    struct sigaction ours = stand_in(number);
    int result = next(number, action && !takes && ours.sa_sigaction ? &ours : action, previous);
    __atomic_fetch_sub(&setters[number], takes, __ATOMIC_SEQ_CST);
    if (result == 0 && previous && is_ours(number, previous)) *previous = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

static bool is_fault(int number) {
    return number == SIGABRT || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGSEGV;
}

static void unblock(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void end_by_signal(int number, siginfo_t *about, void *context) {
    int saved_errno = errno;
    (void)context;
    /* A handler that found this one some other way may call it as "the previous handler". */
    if (is_borrowed(number)) {
        say_last_words(number);
        __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        /* A bad access happens again on return, which gives the core dump the true cause. */
        bool repeats = (number == SIGSEGV || number == SIGILL) && about->si_code > 0 && about->si_code != SI_KERNEL;
        if (!repeats) raise(number);
        /* After sigsuspend or ppoll, the return would block the signal again. A fault's core dump needs the return. */
        if (!is_fault(number)) unblock(number);
    }
    errno = saved_errno;
}

void jsi_signals_watch_endings(void (*last_words)(int number)) {
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE, SIGUSR1,
                                  SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ};
    /* The first process of a container is immune to signals for which it has no handler. */
    if (getpid() == 1) return;
    say_last_words = last_words;
    for (size_t i = 0; i < JSI_COUNT(endings); i++) jsi_signal_borrow(endings[i], end_by_signal, NULL);
}
