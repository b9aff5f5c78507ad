/* jsireport: opens the measurements, runs one command on them, and shows its result. */
#include "aggregate/open/open.h"
#include "base/text.h"
#include "report/cli/invocation.h"
#include "report/cli/progress.h"
#include "report/cli/region.h"
#include "report/view/csv.h"
#include "report/view/json.h"
#include "report/view/warnings.h"

#include <errno.h>
#include <unistd.h>

enum { SCHEMA = 1 };

static void end_for_lack_of_memory(void) {
    fputs("jsireport: out of memory. Narrow the report with --ranks, --from or --until, or spread it with --mpi\n",
          stderr);
    _exit(JSI_EXIT_UNREADABLE);
}

static void *allocate_json(size_t size) {
    void *memory = malloc(size);
    jsi_need(memory);
    return memory;
}

/* Each process runs into the same errors, and the first one tells. */
static int complain(const jsi_workers *workers, jsi_error *error, int status) {
    jsi_progress_bar_stop();
    jsi_make_printable(error->text);
    if (workers->process == 0)
        fprintf(stderr, "jsireport: %s\n%s", error->text, status == JSI_EXIT_USAGE ? "See jsireport --help.\n" : "");
    return status;
}

static jsi_lines all_warnings(const jsi_query *query) {
    jsi_lines all = {0};
    for (jsi_job **job = query->jobs; job < query->jobs + query->job_count; job++) {
        jsi_lines own = jsi_warning_lines(*job);
        JSI_EACH (line, own)
            JSI_APPEND(query->jobs[0], all,
                       query->job_count > 1 ? jsi_sentence(*job, "%s: %s", (*job)->folder, *line) : *line);
    }
    return all;
}

static bool is_list(const json_t *value) {
    return json_is_object(value) ||
           (json_is_array(value) && (!json_array_size(value) || json_is_object(json_array_get(value, 0))));
}

static bool print_as_csv(json_t *report, const char *list, jsi_error *error) {
    const json_t *rows = list ? json_object_get(report, list) : report, *warnings = json_object_get(report, "warnings");
    if (!is_list(rows)) {
        char known[256] = "";
        const char *key;
        json_t *value;
        json_object_foreach (report, key, value)
            if (is_list(value) && value != warnings)
                jsi_print(known + strlen(known), sizeof known - strlen(known), " %s", key);
        return jsi_fail(error, "--list cannot be '%.100s': this report's lists are%s", list, known);
    }
    jsi_print_csv(stdout, rows);
    return true;
}

static bool print(const jsi_invocation *invocation, const void *result, jsi_lines warnings, jsi_error *error) {
    const jsi_command *command = invocation->command;
    if (command->formats || strcmp(invocation->query.format, "text") == 0) {
        command->print_lead(stdout, result);
        if (command->print_details) command->print_details(stdout, result);
        jsi_print_bullets(stdout, "Warnings", &warnings);
        return true;
    }
    json_t *report = json_pack("{s:i}", "schema", SCHEMA);
    JSI_PUT(report, "warnings", warnings);
    command->describe(report, result);
    bool as_csv = strcmp(invocation->query.format, "csv") == 0,
         printed = !as_csv || print_as_csv(report, invocation->csv_list, error);
    if (!as_csv) jsi_print_json(stdout, report);
    JSI_EACH (line, warnings)
        if (as_csv && printed) fprintf(stderr, "jsireport: warning: %s\n", *line);
    json_decref(report);
    return printed;
}

static int make_report(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_query *query = &invocation->query;
    jsi_error error;
    /* The other processes have no use for long lists. */
    if (workers->process != 0) query->extent = JSI_BRIEF;
    const void *result = invocation->command->run(query, &error);
    if (!result) return complain(workers, &error, query->exit_status ? query->exit_status : JSI_EXIT_UNREADABLE);
    jsi_lines warnings = all_warnings(query);
    jsi_progress_bar_stop();
    if (workers->process == 0 && !print(invocation, result, warnings, &error))
        return complain(workers, &error, JSI_EXIT_USAGE);
    if (fflush(stdout) == 0 && !ferror(stdout)) return query->exit_status;
    jsi_fail(&error, "cannot write the report: %s", strerror(errno));
    return complain(workers, &error, JSI_EXIT_UNREADABLE);
}

static int open_and_report(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_query *query = &invocation->query;
    query->jobs = JSI_NEW(jsi_job *, invocation->measurements.count);
    invocation->scope.leaves_no_index = invocation->command->formats != NULL;
    jsi_error error;
    JSI_EACH (measurement, invocation->measurements) {
        jsi_job *job = jsi_job_open(*measurement, &invocation->scope, workers, &error);
        if (!job) break;
        query->jobs[query->job_count++] = job;
    }
    bool opened = query->job_count == invocation->measurements.count;
    for (size_t i = 0; opened && i < query->job_count; i++)
        opened = jsi_settle_region(query->jobs[i], &invocation->scope, &error);
    int status = opened ? make_report(invocation, workers) : complain(workers, &error, JSI_EXIT_UNREADABLE);
    for (size_t i = 0; i < query->job_count; i++) jsi_job_close(query->jobs[i]);
    free(query->jobs);
    return status;
}

static int start_workers_and_report(jsi_invocation *invocation) {
    jsi_workers workers = jsi_workers_of_threads(invocation->threads);
    jsi_error error;
    bool ready = !invocation->mpi || jsi_workers_of_processes(invocation->threads, &workers, &error);
    if (workers.process == 0) {
        workers.progress = jsi_show_progress;
        jsi_progress_bar_start();
    }
    int status = ready ? open_and_report(invocation, &workers) : complain(&workers, &error, JSI_EXIT_UNREADABLE);
    jsi_workers_leave(&workers);
    return status;
}

int main(int count, char **arguments) {
    arguments += count > 0;
    jsi_on_memory_shortage = end_for_lack_of_memory;
    json_set_alloc_funcs(allocate_json, free);
    if (jsi_asks_for_version(arguments)) return puts("jsireport " JSI_VERSION) < 0;
    bool help_command = arguments[0] && strcmp(arguments[0], "help") == 0;
    if (help_command || jsi_asks_for_help(arguments)) {
        jsi_print_help(stdout, jsi_find_command(arguments[help_command]));
        return JSI_EXIT_REPORTED;
    }
    jsi_invocation invocation;
    jsi_error error;
    int status = jsi_read_invocation(arguments, &invocation, &error)
                     ? start_workers_and_report(&invocation)
                     : complain(&(jsi_workers){0}, &error, JSI_EXIT_USAGE);
    jsi_invocation_free(&invocation);
    return status;
}
