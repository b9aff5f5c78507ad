#include "launch/report.h"

#include "base/text.h"
#include "launch/environment.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <dirent.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The terminal signals the child itself, as a member of the same group. */
static int wait_and_forward(pid_t child, const sigset_t *signals) {
    int status = 0;
    for (siginfo_t about; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(signals, &about) > 0 && about.si_signo != SIGCHLD && about.si_code != SI_KERNEL &&
            about.si_pid != child)
            kill(child, about.si_signo);
    return status;
}

static void print_summary(char *run) {
    char self[PATH_MAX], program[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) return;
    jsi_print(program, sizeof program, "%.*sjsireport", (int)(jsi_base_name(self) - self), self);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t reporter;
    if (posix_spawn(&reporter, program, &actions, NULL, (char *[]){program, "summary", "--", run, NULL}, environ) == 0)
        waitpid(reporter, NULL, 0);
    else
        fprintf(stderr, "jsirun: warning: --report cannot run %s\n", program);
    posix_spawn_file_actions_destroy(&actions);
}

/* Other jobs may write to the same folder, so each run of this one has left a link to itself in `list`. */
static void print_summaries(const char *list) {
    struct dirent **entries;
    int count = scandir(list, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char link[PATH_MAX], run[PATH_MAX];
        jsi_print(link, sizeof link, "%s/%s", list, entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && realpath(link, run)) print_summary(run);
        unlink(link);
        free(entries[i]);
    }
    if (count >= 0) free(entries);
    rmdir(list);
}

__attribute__((noreturn)) static void end_like(int status) {
    if (!WIFSIGNALED(status)) exit(WEXITSTATUS(status));
    sigset_t none;
    sigemptyset(&none);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise(WTERMSIG(status));
    abort();
}

bool jsi_stay_to_report(const char *out, jsi_error *error) {
    char folder[PATH_MAX], list[PATH_MAX];
    if (!jsi_make_folders(out) || !realpath(out, folder) ||
        !jsi_print(list, sizeof list, "%s/.report-XXXXXX", folder) || !mkdtemp(list))
        return jsi_fail(error, "--out: cannot write in %s: %m. Example: --out=$HOME/measurement", out);
    sigset_t signals, before;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &signals, &before);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0) return jsi_fail(error, "--report cannot start a process: %m");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return jsi_hand_on(JSI_REPORT_VARIABLE, list) || jsi_fail(error, "cannot set the environment: %m");
    }
    int status = wait_and_forward(child, &signals);
    sigaddset(&before, SIGPIPE);
    sigprocmask(SIG_SETMASK, &before, NULL);
    print_summaries(list);
    end_like(status);
}
