/* jsireport: opens the measurements, runs one command on them, and shows its result. */
#include "aggregate/run/warnings.h"
#include "base/text.h"
#include "report/csv.h"
#include "report/invocation.h"
#include "report/json.h"
#include "report/progress.h"
#include "report/text.h"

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

static json_t *all_warnings(const jsi_query *query) {
    if (query->job_count == 1) return jsi_job_warnings(query->jobs[0]);
    json_t *all = json_array();
    for (size_t i = 0; i < query->job_count; i++) {
        json_t *warnings = jsi_job_warnings(query->jobs[i]);
        for (size_t k = 0; k < json_array_size(warnings); k++)
            jsi_append(
                all, jsi_json_printf("%s: %s", query->jobs[i]->folder, json_string_value(json_array_get(warnings, k))));
        json_decref(warnings);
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
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fprintf(stderr, "jsireport: warning: %s\n", json_string_value(json_array_get(warnings, i)));
    return true;
}

static bool print(const jsi_invocation *invocation, json_t *report, jsi_error *error) {
    const char *format = invocation->command->formats ? "text" : invocation->query.format;
    if (strcmp(format, "csv") == 0) return print_as_csv(report, invocation->csv_list, error);
    if (strcmp(format, "json") == 0) {
        jsi_print_json(stdout, report);
    } else {
        invocation->command->print_text(stdout, report);
        jsi_print_bullets(stdout, "Warnings", json_object_get(report, "warnings"));
    }
    return true;
}

static int make_report(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_query *query = &invocation->query;
    jsi_error error;
    /* The other processes have no use for long lists. */
    if (workers->process != 0) query->extent = JSI_BRIEF;
    json_t *result = invocation->command->run(query, &error);
    if (!result) return complain(workers, &error, query->exit_status ? query->exit_status : JSI_EXIT_UNREADABLE);
    json_t *report = json_pack("{s:i, s:o}", "schema", SCHEMA, "warnings", all_warnings(query));
    json_object_update_new(report, result);
    jsi_progress_bar_stop();
    bool printed = workers->process != 0 || print(invocation, report, &error);
    json_decref(report);
    if (!printed) return complain(workers, &error, JSI_EXIT_USAGE);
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
    int status = opened ? make_report(invocation, workers) : complain(workers, &error, JSI_EXIT_UNREADABLE);
    for (size_t i = 0; i < query->job_count; i++) jsi_job_close(query->jobs[i]);
    free(query->jobs);
    return status;
}

static int start_team_and_report(jsi_invocation *invocation) {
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
                     ? start_team_and_report(&invocation)
                     : complain(&(jsi_workers){0}, &error, JSI_EXIT_USAGE);
    jsi_invocation_free(&invocation);
    return status;
}
