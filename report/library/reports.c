/* The reader library's reports. jsireport makes them, so they have all cores, and cannot take the caller down. */
#include "base/text.h"
#include "report/command.h"
#include "report/library/run.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 1024 };

static char program[PATH_MAX];

/* While a relative path to this library still leads to it. */
__attribute__((constructor)) static void find_program(void) {
    Dl_info self;
    char library[PATH_MAX];
    if (dladdr(program, &self) && realpath(self.dli_fname, library))
        jsi_print(program, sizeof program, "%.*s/../bin/jsireport", (int)(strrchr(library, '/') - library), library);
}

static char *contents_of(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    char *text = size >= 0 ? calloc((size_t)size + 1, 1) : NULL;
    for (ssize_t at = 0, part; text && at < size; at += part)
        if ((part = pread(file, text + at, (size_t)(size - at), at)) <= 0) break;
    return text;
}

/* Returns an errno. Where the caller has reaped the child, `status` stays as it is. */
static int run_program(const char **words, int out, int errors, int *status) {
    posix_spawn_file_actions_t files;
    pid_t child;
    int error = posix_spawn_file_actions_init(&files);
    if (error) return error;
    error = posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    if (!error) error = posix_spawn(&child, program, &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    if (!error) TEMP_FAILURE_RETRY(waitpid(child, status, 0));
    return error;
}

static char *output_of(const char **words, int out, int errors) {
    int status = 0, error = out < 0 || errors < 0 ? errno : run_program(words, out, errors, &status);
    if (error) return jsi_fail(&jsi_read_failure, "cannot run %s: %s", program, strerror(error)), NULL;
    char *text = contents_of(out), *complaint = contents_of(errors);
    const char *reason = complaint ? strstr(complaint, ": ") : NULL;
    bool made = text && text[0] && WIFEXITED(status) &&
                (WEXITSTATUS(status) == JSI_EXIT_REPORTED || WEXITSTATUS(status) == JSI_EXIT_FINDINGS);
    if (!made && reason) jsi_fail(&jsi_read_failure, "%.*s", (int)strcspn(reason + 2, "\n"), reason + 2);
    if (!made && !reason) jsi_fail(&jsi_read_failure, text ? "jsireport ended without a report" : "out of memory");
    if (!made) free(text);
    free(complaint);
    return made ? text : NULL;
}

char *jsi_read_report(const jsi_read_run *run, const char *command, const char *const *arguments) {
    const char *words[MAX_ARGUMENTS + 5] = {
        program, command, strcmp(command, "html") ? "--format=json" : "--format=html", run->job->folder};
    for (size_t i = 0; arguments && arguments[i]; i++) {
        if (i == MAX_ARGUMENTS)
            return jsi_fail(&jsi_read_failure, "a report takes at most %d arguments", MAX_ARGUMENTS), NULL;
        words[4 + i] = arguments[i];
    }
    int out = memfd_create("report", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    char *text = output_of(words, out, errors);
    if (out >= 0) close(out);
    if (errors >= 0) close(errors);
    return text;
}
