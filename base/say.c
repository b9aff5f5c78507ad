#include "base/say.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "jsirun: "
#define STDERR_PATH "/proc/self/fd/2"

enum { MAX_LINES = 16 };
enum { UNUSED, IN_HAND, WAITING };

static struct {
    int state;
    pid_t process;       /* a child leaves its parent's lines alone */
    char text[PIPE_BUF]; /* a pipe that has room takes this much without blocking */
} lines[MAX_LINES];

static struct stat first_stderr;
static int closed_stderr = -1;
static bool is_silent;
static __thread bool through_proc __attribute__((tls_model("initial-exec")));

void jsi_remember_stderr(void) {
    static bool asked;
    if (!__atomic_exchange_n(&asked, true, __ATOMIC_ACQ_REL)) fstat(STDERR_FILENO, &first_stderr);
}

void jsi_keep_silent(void) { JSI_STORE(is_silent, true); }

void jsi_say_through_proc(void) { through_proc = true; }

static bool is_first_stderr(const struct stat *file) {
    return file->st_mode && file->st_dev == first_stderr.st_dev && file->st_ino == first_stderr.st_ino;
}

/* A pipe without a reader raises SIGPIPE, and a file at its size limit SIGXFSZ. */
static void write_without_signal(int file, const char *text) {
    sigset_t raised, before, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);
    int number = write(file, text, strlen(text)) >= 0 ? 0 : errno == EPIPE ? SIGPIPE : errno == EFBIG ? SIGXFSZ : 0;
    if (number && !sigismember(&pending, number)) {
        sigdelset(&raised, number == SIGPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool write_line(int file, const char *text) {
    struct stat now;
    if (fstat(file, &now) != 0 || !is_first_stderr(&now) || poll(&(struct pollfd){file, POLLOUT, 0}, 1, 0) != 1)
        return false;
    write_without_signal(file, text);
    return true;
}

static bool deliver(const char *text) {
    if (!through_proc) return write_line(STDERR_FILENO, text) || write_line(JSI_LOAD(closed_stderr), text);
    struct stat now;
    if (stat(STDERR_PATH, &now) != 0 || !is_first_stderr(&now) || !(S_ISFIFO(now.st_mode) || S_ISCHR(now.st_mode)))
        return false;
    int file = open(STDERR_PATH, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0) return false;
    bool written = write_line(file, text);
    close(file);
    return written;
}

void jsi_stderr_is_closing(void) {
    const int out_of_the_way = 500;
    int saved_errno = errno;
    struct stat now;
    if (!JSI_LOAD(is_silent) && JSI_LOAD(closed_stderr) < 0 && fstat(STDERR_FILENO, &now) == 0 &&
        is_first_stderr(&now) && S_ISREG(now.st_mode))
        JSI_STORE(closed_stderr, fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, out_of_the_way));
    errno = saved_errno;
}

static bool take_line(size_t index, int state) {
    return __atomic_compare_exchange_n(&lines[index].state, &state, IN_HAND, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

void jsi_say_waiting_lines(void) {
    int saved_errno = errno;
    for (size_t i = 0; i < MAX_LINES; i++)
        if (JSI_LOAD(lines[i].state) == WAITING && take_line(i, WAITING))
            JSI_RELEASE(lines[i].state, lines[i].process != getpid() || deliver(lines[i].text) ? UNUSED : WAITING);
    errno = saved_errno;
}

void jsi_say(const char *format, ...) {
    if (JSI_LOAD(is_silent)) return;
    int saved_errno = errno;
    size_t index = 0;
    while (index < MAX_LINES && !take_line(index, UNUSED)) index++;
    if (index == MAX_LINES) return;
    char *text = lines[index].text, *rest = stpcpy(text, PREFIX);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof lines[index].text - sizeof PREFIX, format, arguments);
    va_end(arguments);
    jsi_make_printable(text);
    stpcpy(text + strlen(text), "\n");
    lines[index].process = getpid();
    JSI_RELEASE(lines[index].state, WAITING);
    jsi_remember_stderr();
    jsi_say_waiting_lines();
    errno = saved_errno;
}
