/* jsirun checks its options, prepares the environment, and becomes the program. */
#include "base/text.h"
#include "launch/check.h"
#include "launch/environment.h"
#include "launch/program.h"
#include "launch/report.h"
#include "launch/site.h"
#include "settings/config.h"
#include "settings/launcher.h"

#include <errno.h>
#include <unistd.h>

enum { REFUSED = 125, CANNOT_RUN = 126, NOT_FOUND = 127 };

static int complain(jsi_error *error, int status) {
    jsi_make_printable(error->text);
    fprintf(stderr, "jsirun: %s\n", error->text);
    return status;
}

static int become(char *const *program) {
    jsi_error error;
    execvp(program[0], program);
    int status = errno == ENOENT || errno == ENOTDIR ? NOT_FOUND : CANNOT_RUN;
    jsi_fail(&error, "cannot run %s: %m", program[0]);
    return complain(&error, status);
}

static int run(const jsi_arguments *arguments, const jsi_settings *settings) {
    char serial_folder[PATH_MAX];
    uint32_t rank, rank_count;
    jsi_error error;
    jsi_launcher_rank(&rank, &rank_count);
    if (rank == 0) jsi_warn_of_unknown_variables(stderr);
    /* An outer jsirun reports already. */
    bool reports = settings->report && !getenv(JSI_REPORT_VARIABLE);
    if (reports && rank_count > 1 && rank == 0)
        fputs("jsirun: warning: --report does nothing inside a launcher. Example: jsirun --report -- mpirun -np 4 "
              "./app\n",
              stderr);
    if (reports && rank_count <= 1 && !jsi_stay_to_report(settings->out, &error)) return complain(&error, REFUSED);
    if (!jsi_prepare_environment(arguments, settings, serial_folder, &error)) return complain(&error, REFUSED);
    if (!jsi_can_be_preloaded(arguments->program[0], &error)) {
        rmdir(serial_folder);
        if (rank == 0) complain(&error, 0);
    }
    int status = become(arguments->program);
    rmdir(serial_folder);
    return status;
}

int main(int argc, char **argv) {
    jsi_arguments arguments;
    jsi_settings settings;
    jsi_error error;
    if (!jsi_arguments_parse(argv + (argc > 0), &arguments, &error)) return complain(&error, REFUSED);
    if (arguments.action == JSI_SHOW_HELP) jsi_print_help(stdout);
    if (arguments.action == JSI_SHOW_VERSION) puts("jsirun " JSI_VERSION);
    if (arguments.action == JSI_CHECK && !jsi_print_check(stdout, &error)) return complain(&error, REFUSED);
    if (arguments.action == JSI_SHOW_SITE && !jsi_print_site_variables(stdout, &error))
        return complain(&error, REFUSED);
    if (arguments.action != JSI_RUN) return 0;
    if (jsi_is_switched_on(JSI_DISABLE_VARIABLE)) return become(arguments.program);
    if (!jsi_add_config(&arguments, &error) || !jsi_settings_parse(arguments.given, &settings, &error))
        return complain(&error, REFUSED);
    int status = run(&arguments, &settings);
    jsi_settings_free(&settings);
    return status;
}
