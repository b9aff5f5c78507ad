#include "sampler/system/signals.h"

#include <errno.h>
#include <unistd.h>

/* The C library's own, past the preloaded one. */
extern int __sigaction(int number, const struct sigaction *action, struct sigaction *previous);

static jsi_signal_handler *stand_ins[NSIG];
static void (*givers[NSIG])(void);
static void (*say_last_words)(int number);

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

bool jsi_signal_borrow(int number, jsi_signal_handler *handler, void (*give_back)(void)) {
    JSI_STORE(givers[number], give_back);
    JSI_STORE(stand_ins[number], handler);
    struct sigaction present, ours = stand_in(number);
    if (__sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL) __sigaction(number, &ours, NULL);
    return is_borrowed(number);
}

int jsi_signal_action(__typeof__(sigaction) *next, int number, const struct sigaction *action,
                      struct sigaction *previous) {
    if (number <= 0 || number >= NSIG || !JSI_LOAD(stand_ins[number])) return next(number, action, previous);
    void (*give_back)(void) = JSI_LOAD(givers[number]);
    if (give_back && action && action->sa_handler != SIG_DFL) give_back();
    struct sigaction ours = stand_in(number);
    int result = next(number, action && action->sa_handler == SIG_DFL ? &ours : action, previous);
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
