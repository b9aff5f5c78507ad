/* jsiread: writes a measurement's records as text, a file for each rank. */
#include "aggregate/open/open.h"
#include "aggregate/run/engine.h"
#include "base/text.h"
#include "report/cli/arguments.h"
#include "report/cli/progress.h"
#include "report/listing/listing.h"
#include "report/view/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INPUT, OUTPUT, BACKTRACE, FORCE, OPTIONS };

static const jsi_report_option options[OPTIONS] = {
    [INPUT] = {"--input", JSI_TAKES_TEXT, "DIR", "measurement", "A run's folder, or the folder above it.", "-i", true},
    [OUTPUT] = {"--output", JSI_TAKES_TEXT, "DIR", "readable", "Where to write rank-N.txt.", "-o", true},
    [BACKTRACE] = {"--backtrace", JSI_TAKES_NOTHING,
                   .help = "Each call and sample with its functions and source lines."},
    [FORCE] = {"--force", JSI_TAKES_NOTHING, .help = "For MSToolkit's scripts. Files are replaced with or without it.",
               .short_flag = "-f"},
};

typedef struct {
    int folder;
    bool backtrace;
} destination;

typedef struct {
    uint32_t rank;
    int error;
} failure;

static void end_for_lack_of_memory(void) {
    fputs("jsiread: out of memory. Read fewer ranks at a time with --ranks\n", stderr);
    _exit(JSI_EXIT_UNREADABLE);
}

/* A new file each time, so that a link left in its place leads nowhere. */
static int write_rank_file(jsi_stream *stream, const destination *to) {
    char name[32];
    jsi_print(name, sizeof name, "rank-%u.txt", stream->rank->rank);
    unlinkat(to->folder, name, 0);
    int file = openat(to->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) return errno;
    FILE *out = fdopen(file, "w");
    jsi_need(out);
    jsi_list_rank(out, stream, to->backtrace);
    bool failed = ferror(out);
    if (fclose(out) != 0) return errno;
    return failed ? EIO : 0;
}

static void write_rank(jsi_stream *stream, jsi_table *failures, const void *context) {
    int error = write_rank_file(stream, context);
    if (error) jsi_table_add(failures, &(failure){stream->rank->rank, error}, 1);
}

static bool write_ranks(jsi_job *job, const char *folder, bool backtrace, jsi_error *error) {
    destination to = {-1, backtrace};
    if (mkdir(folder, 0777) == 0 || errno == EEXIST) to.folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (to.folder < 0) return jsi_fail(error, "cannot make the folder '%s': %s", folder, strerror(errno));
    jsi_table failures = JSI_LIST(failure);
    jsi_run_pass(job, &(jsi_pass){.title = "Writing", .wanted = JSI_WANT_ALL, .map = write_rank, .context = &to},
                 &failures, 1);
    close(to.folder);
    const failure *first = failures.items;
    bool written =
        !first || jsi_fail(error, "cannot write %s/rank-%u.txt: %s", folder, first->rank, strerror(first->error));
    jsi_table_free(&failures);
    return written;
}

static bool convert(const jsi_value *values, jsi_scope *scope, jsi_error *error) {
    jsi_workers workers = jsi_workers_of_threads(0);
    workers.progress = jsi_show_progress;
    jsi_progress_bar_start();
    scope->leaves_no_index = true;
    jsi_job *job = jsi_job_open(values[INPUT].text, scope, &workers, error);
    bool written = job && write_ranks(job, values[OUTPUT].text, values[BACKTRACE].on, error);
    jsi_lines warnings = written ? jsi_warning_lines(job) : (jsi_lines){0};
    jsi_progress_bar_stop();
    JSI_EACH (line, warnings) fprintf(stderr, "jsiread: warning: %s\n", *line);
    jsi_job_close(job);
    return written;
}

static bool read_command_line(char **arguments, jsi_value *values, jsi_scope *scope, jsi_error *error) {
    jsi_value scope_values[JSI_SCOPE_OPTIONS] = {0};
    const jsi_option_list lists[] = {{options, OPTIONS, values}, {jsi_scope_options, JSI_SCOPE_OPTIONS, scope_values}};
    jsi_operands operands = {0};
    bool sound = jsi_read_arguments(arguments, lists, JSI_COUNT(lists), &operands, error) &&
                 jsi_read_scope(scope_values, scope, error) &&
                 (!operands.count || jsi_fail(error, "'%.100s' belongs to no option", operands.items[0]));
    free(operands.items);
    return sound;
}

int main(int count, char **arguments) {
    arguments += count > 0;
    jsi_on_memory_shortage = end_for_lack_of_memory;
    if (jsi_asks_for_version(arguments)) return puts("jsiread " JSI_VERSION) < 0;
    if (jsi_asks_for_help(arguments)) {
        puts("Usage: jsiread -i MEASUREMENT -o DIR [options]\n\n"
             "Writes a run's records and metadata as text, a file for each rank.\n\nOptions:");
        jsi_print_options(stdout, options, OPTIONS);
        jsi_print_options(stdout, jsi_scope_options, JSI_SCOPE_OPTIONS);
        return JSI_EXIT_REPORTED;
    }
    jsi_value values[OPTIONS] = {0};
    jsi_scope scope = {0};
    jsi_error error;
    int status = JSI_EXIT_USAGE;
    if (read_command_line(arguments, values, &scope, &error))
        status = convert(values, &scope, &error) ? JSI_EXIT_REPORTED : JSI_EXIT_UNREADABLE;
    jsi_rank_set_free(&scope.ranks);
    if (status == JSI_EXIT_REPORTED) return status;
    jsi_make_printable(error.text);
    fprintf(stderr, "jsiread: %s\n%s", error.text, status == JSI_EXIT_USAGE ? "See jsiread --help.\n" : "");
    return status;
}
