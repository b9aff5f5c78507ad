/* Fuzzes everything that reads a measurement. The input is turned into chunks with sound checksums, so that the
 * records reach the analyses; see input.h. Each input is given to one of jsireport's commands. */
#include "aggregate/open/open.h"
#include "aggregate/run/engine.h"
#include "base/text.h"
#include "input.h"
#include "report/cli/invocation.h"
#include "report/listing/listing.h"
#include "report/view/csv.h"
#include "report/view/json.h"
#include "report/view/warnings.h"

#include <ftw.h>
#include <limits.h>
#include <unistd.h>

#define LIST_COMMAND(name) &jsi_##name##_command,
static const jsi_command *const commands[] = {JSI_COMMANDS(LIST_COMMAND)};

#define NUMBER_COMMAND(name) NUMBER_OF_##name,
enum { JSI_COMMANDS(NUMBER_COMMAND) COMMAND_COUNT };
_Static_assert((int)COMMAND_COUNT < (int)FUZZ_CHOICES, "one choice is left for jsiread");

static char folder[PATH_MAX];
static FILE *nowhere;

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_folder(void) { nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static void remove_folder(void) {
    empty_folder();
    rmdir(folder);
}

static void start(void) {
    jsi_print(folder, sizeof folder, "%s/jsi-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    nowhere = fopen("/dev/null", "w");
    if (!mkdtemp(folder) || !nowhere) abort();
    atexit(remove_folder);
}

static void write_file(const char *name, const jsi_buffer *bytes) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/%s", folder, name);
    FILE *file = bytes->count ? fopen(path, "w") : NULL;
    if (file) fwrite(bytes->items, 1, bytes->count, file);
    if (file) fclose(file);
}

static void write_measurement(jsi_cursor input) {
    static const char *const names[FUZZ_FILES] = {"a.jsi", "b.jsi", "a.tail0", "a.1.jsi"};
    static jsi_codec codec;
    jsi_buffer files[FUZZ_FILES] = {0};
    for (fuzz_chunk chunk; fuzz_read_chunk(&input, &chunk);) {
        jsi_buffer payload = {.items = (uint8_t *)chunk.payload.at, .count = jsi_cursor_left(&chunk.payload)};
        if (chunk.raw)
            jsi_put_bytes(&files[chunk.file], payload.items, payload.count);
        else
            jsi_chunk_pack(&codec, chunk.header, &payload, &files[chunk.file]);
    }
    for (size_t i = 0; i < FUZZ_FILES; i++) {
        write_file(names[i], &files[i]);
        free(files[i].items);
    }
}

static void list_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)out, (void)context;
    jsi_list_rank(nowhere, stream, true);
}

static void show(const jsi_command *command, jsi_query *query) {
    jsi_error error;
    const void *result = command->run(query, &error);
    if (!result) return;
    json_t *fields = json_object();
    JSI_PUT(fields, "warnings", jsi_warning_lines(query->jobs[0]));
    command->print_lead(nowhere, result);
    if (command->print_details) command->print_details(nowhere, result);
    if (command->describe) command->describe(fields, result);
    jsi_print_json(nowhere, fields);
    if (command->csv_list) jsi_print_csv(nowhere, json_object_get(fields, command->csv_list));
    json_decref(fields);
}

/* `variant` picks a format, for a command that writes files. */
static void run_command(const jsi_command *command, unsigned variant, jsi_job *job) {
    if (command->takes_store || command->is_for_running_jobs) return;
    char output[PATH_MAX], format[64];
    char *words[8] = {(char *)command->name, folder}, **word = words + 2;
    jsi_print(output, sizeof output, "%s/output", folder);
    if (command->min_runs > 1) *word++ = folder;
    if (command->formats) {
        size_t count = 1;
        while (command->formats[count]) count++;
        jsi_print(format, sizeof format, "--format=%s", command->formats[variant % count]);
        *word++ = format, *word++ = "-o", *word = output;
    }
    jsi_invocation invocation;
    jsi_error error;
    if (!jsi_read_invocation(words, &invocation, &error)) abort();
    jsi_job *jobs[] = {job, job};
    invocation.query.jobs = jobs;
    invocation.query.job_count = invocation.measurements.count;
    show(command, &invocation.query);
    jsi_invocation_free(&invocation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!nowhere) start();
    jsi_cursor input = jsi_cursor_over(data, size);
    size_t choice = jsi_get_fixed(&input, 1);
    unsigned variant = (unsigned)jsi_get_fixed(&input, 1);
    empty_folder();
    write_measurement(input);

    jsi_workers workers = jsi_workers_of_threads(1);
    jsi_scope scope = {.from_ns = variant >> 7 ? JSI_S / 4 : 0};
    jsi_error error;
    jsi_job *job = jsi_job_open(folder, &scope, &workers, &error);
    if (!job) return 0;
    if (choice % FUZZ_CHOICES < COMMAND_COUNT)
        run_command(commands[choice % FUZZ_CHOICES], variant, job);
    else
        jsi_run_pass(job, &(jsi_pass){.title = "", .wanted = JSI_WANT_ALL, .map = list_rank}, NULL, 0);
    jsi_job_close(job);
    return 0;
}
