/* jsireport: opens the measurements, runs one command on them, and shows its result. */
#include "aggregate/open/open.h"
#include "aggregate/store/runs.h"
#include "base/text.h"
#include "report/cli/invocation.h"
#include "report/cli/progress.h"
#include "report/cli/region.h"
#include "report/store/choice.h"
#include "report/view/csv.h"
#include "report/view/json.h"
#include "report/view/warnings.h"

#include <errno.h>
#include <limits.h>
#include <obstack.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

enum { SCHEMA = 1, WATCH_EVERY_S = 2 };

static void end_for_lack_of_memory(void) {
    fputs("jsireport: out of memory. Narrow the report with --ranks, --from or --until, or spread it with --mpi\n",
          stderr);
    _exit(JSI_EXIT_UNREADABLE);
}

/* A report's many small values are made and dropped together. */
static struct obstack report_values;
static void *allocate_value(size_t size) {
    jsi_need(size < INT_MAX);
    return obstack_alloc(&report_values, (int)size);
}
static void keep_value(void *value) { (void)value; }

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

static void print_aside(const jsi_lines *warnings) {
    JSI_EACH (line, *warnings) fprintf(stderr, "jsireport: warning: %s\n", *line);
}

static bool print(const jsi_invocation *invocation, const void *result, jsi_lines warnings, jsi_error *error) {
    const jsi_command *command = invocation->command;
    if (command->formats || strcmp(invocation->query.format, "text") == 0) {
        command->print_lead(stdout, result);
        if (command->print_details) command->print_details(stdout, result);
        jsi_print_bullets(stdout, "Warnings", &warnings);
        return true;
    }
    if (strcmp(invocation->query.format, "json") != 0 && strcmp(invocation->query.format, "csv") != 0) {
        command->print_further(stdout, invocation->query.format, result);
        print_aside(&warnings);
        return true;
    }
    obstack_specify_allocation(&report_values, 1 << 20, 0, allocate_json, free);
    json_set_alloc_funcs(allocate_value, keep_value);
    json_t *report = json_pack("{s:i}", "schema", SCHEMA);
    JSI_PUT(report, "warnings", warnings);
    command->describe(report, result);
    bool as_csv = strcmp(invocation->query.format, "csv") == 0,
         printed = !as_csv || print_as_csv(report, invocation->csv_list, error);
    if (!as_csv) jsi_print_json(stdout, report);
    if (as_csv && printed) print_aside(&warnings);
    json_set_alloc_funcs(allocate_json, free);
    obstack_free(&report_values, NULL);
    return printed;
}

static int make_report(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_query *query = &invocation->query;
    jsi_error error;
    /* The other processes have no use for long lists. */
    if (workers->process != 0) query->extent = JSI_BRIEF;
    const void *result = invocation->command->run(query, &error);
    if (!result) return complain(workers, &error, query->exit_status ? query->exit_status : JSI_EXIT_UNREADABLE);
    jsi_lines warnings =
        jsi_query_warnings(query->memory, query->jobs, invocation->command->is_for_running_jobs ? 0 : query->job_count);
    jsi_progress_bar_stop();
    if (workers->process == 0 && !print(invocation, result, warnings, &error))
        return complain(workers, &error, JSI_EXIT_USAGE);
    if (fflush(stdout) == 0 && !ferror(stdout)) return query->exit_status;
    jsi_fail(&error, "cannot write the report: %s", strerror(errno));
    return complain(workers, &error, JSI_EXIT_UNREADABLE);
}

static int open_and_report(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_query *query = &invocation->query;
    size_t wanted = query->store ? 0 : invocation->measurements.count;
    query->jobs = JSI_NEW(jsi_job *, wanted);
    query->job_count = 0;
    invocation->scope.leaves_no_index = invocation->command->formats || query->job_id;
    jsi_error error;
    while (query->job_count < wanted) {
        jsi_job *job =
            jsi_job_open(invocation->measurements.items[query->job_count], &invocation->scope, workers, &error);
        if (!job) break;
        query->jobs[query->job_count++] = job;
    }
    bool opened = query->job_count == wanted;
    /* A report that is made again stays with its run, also when a newer one appears. */
    if (opened && wanted)
        invocation->measurements.items[0] = jsi_keep(query->memory, jsi_copy_text(query->jobs[0]->folder));
    for (size_t i = 0; opened && i < query->job_count; i++)
        opened = jsi_settle_region(query->jobs[i], &invocation->scope, &error);
    int status = opened ? make_report(invocation, workers) : complain(workers, &error, JSI_EXIT_UNREADABLE);
    for (size_t i = 0; i < query->job_count; i++) jsi_job_close(query->jobs[i]);
    free(query->jobs);
    return status;
}

/* Leaves the query with a store, or the operands with a run. */
static bool settle_operand(jsi_invocation *invocation, jsi_error *error) {
    jsi_query *query = &invocation->query;
    const jsi_command *command = invocation->command;
    const char **operand = &invocation->measurements.items[0];
    query->store = *operand;
    bool chooses_run = query->job_id || query->user;
    if (command->takes_store || (command->takes_site_store && !chooses_run && invocation->measurements.count == 1 &&
                                 jsi_is_site_store(*operand)))
        return true;
    if (chooses_run) *operand = jsi_find_chosen_run(query, !command->formats, error);
    query->store = NULL;
    return *operand;
}

static int keep_reporting(jsi_invocation *invocation, const jsi_workers *workers) {
    jsi_job *memory = jsi_job_new(&invocation->scope, workers);
    jsi_error error;
    invocation->query.memory = memory;
    int status = settle_operand(invocation, &error) ? open_and_report(invocation, workers)
                                                    : complain(workers, &error, JSI_EXIT_UNREADABLE);
    while (!status && JSI_TAKE(invocation->query.goes_on)) {
        sleep(WATCH_EVERY_S);
        if (strcmp(invocation->query.format, "text") == 0) fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
        status = open_and_report(invocation, workers);
    }
    jsi_job_close(memory);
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
    int status = ready ? keep_reporting(invocation, &workers) : complain(&workers, &error, JSI_EXIT_UNREADABLE);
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
