/* The progress bar, on a terminal and off one. */
#include "report/cli/progress.h"

#include "base/clock.h"
#include "reporting.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_WAIT_MS = 60000 };

/* Returns the former stderr. */
static int send_stderr_to(int file) {
    int former = dup(STDERR_FILENO);
    dup2(file, STDERR_FILENO);
    close(file);
    return former;
}

static bool wait_for_ending(int terminal, const char *ending) {
    char seen[1 << 16] = "";
    for (size_t count = 0; !jsi_ends_with(seen, ending); count++)
        if (count + 1 == sizeof seen || poll(&(struct pollfd){terminal, POLLIN, 0}, 1, LONGEST_WAIT_MS) != 1 ||
            read(terminal, seen + count, 1) != 1)
            return false;
    return true;
}

static void a_terminal_gets_a_bar_during_one_long_task_and_is_left_clean(void **unused) {
    (void)unused;
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0 || unlockpt(terminal) != 0) skip();
    int former = send_stderr_to(open(ptsname(terminal), O_WRONLY | O_NOCTTY));
    jsi_progress_bar_start();
    jsi_show_progress("Summing", 0.5);
    bool drawn = wait_for_ending(terminal, "\rSumming [###############               ]  50%");
    jsi_progress_bar_stop();
    jsi_progress_bar_stop();
    fputs("done", stderr);
    bool erased = wait_for_ending(terminal, "\r\033[Kdone");
    close(send_stderr_to(former));
    close(terminal);
    assert_true(drawn);
    assert_true(erased);
}

static void a_pipe_gets_nothing(void **unused) {
    (void)unused;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int former = send_stderr_to(ends[1]);
    jsi_progress_bar_start();
    struct timespec beyond_patience = jsi_timespec(2300 * JSI_MS);
    nanosleep(&beyond_patience, NULL);
    jsi_progress_bar_stop();
    close(send_stderr_to(former));
    char byte;
    assert_int_equal(read(ends[0], &byte, 1), 0);
    close(ends[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_terminal_gets_a_bar_during_one_long_task_and_is_left_clean),
        cmocka_unit_test(a_pipe_gets_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
