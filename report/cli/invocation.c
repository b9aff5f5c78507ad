#include "report/cli/invocation.h"

#include "base/text.h"

enum { MAX_THREADS = 1024 };

#define COMMAND_ADDRESS(name) &jsi_##name##_command,
static const jsi_command *const commands[] = {JSI_COMMANDS(COMMAND_ADDRESS) NULL};

static const char *const report_formats[] = {"text", "json", "csv"};

/* A command that takes a store has those before REGION. */
enum { FORMAT, LIST, JOB, USER, REGION, RUNTIME, THREADS, MPI, COMMON_OPTIONS };

static const jsi_report_option common_options[COMMON_OPTIONS] = {
    [FORMAT] = {"--format", JSI_TAKES_TEXT, "FORMAT", "json", .help = "For a report: text, json or csv."},
    [LIST] = {"--list", JSI_TAKES_TEXT, "KEY", "calls", .help = "Which list of the JSON report to show as CSV."},
    [JOB] = {"--job", JSI_TAKES_TEXT, "ID", "4711", .help = "In a store: that job of the scheduler."},
    [USER] = {"--user", JSI_TAKES_TEXT, "NAME", "root", .help = "In a store: only that user's runs."},
    [REGION] = {"--region", JSI_TAKES_TEXT, "NAME", "solve",
                .help = "Only the time in this named region, where the command can tell."},
    [RUNTIME] = {"--runtime", JSI_TAKES_NOTHING, .help = "Show the C library's functions, not only their callers."},
    [THREADS] = {"--threads", JSI_TAKES_WHOLE, "N", "4", .help = "By default one per CPU, or one with --mpi."},
    [MPI] = {"--mpi", JSI_TAKES_NOTHING, .help = "Under a launcher, share the work between its processes."},
};

static const jsi_command *nearest_command(const char *name, bool allows_errors) {
    const jsi_command *nearest = NULL;
    size_t least = allows_errors ? SIZE_MAX : 1;
    for (const jsi_command *const *command = commands; *command; command++) {
        size_t distance = jsi_typing_errors(name, (*command)->name);
        if (distance < least) nearest = *command;
        least = JSI_MIN(least, distance);
    }
    return nearest;
}

const jsi_command *jsi_find_command(const char *name) { return name ? nearest_command(name, false) : NULL; }

static bool refuse_command(const char *name, jsi_error *error) {
    if (!name || name[0] == '-') return jsi_fail(error, "name a command first. Example: jsireport summary measurement");
    const jsi_command *nearest = nearest_command(name, true);
    if (nearest) return jsi_fail(error, "there is no command '%.100s'. Did you mean %s?", name, nearest->name);
    return jsi_fail(error, "there is no command '%.100s'. Example: jsireport summary measurement", name);
}

static const char *operands_of(const jsi_command *command) {
    return command->operands ? command->operands : command->takes_store ? "STORE" : "MEASUREMENT";
}

/* Null past the last. */
static const char *format_at(const jsi_command *command, size_t index) {
    const size_t usual = JSI_COUNT(report_formats);
    if (command->formats) return command->formats[index];
    return index < usual              ? report_formats[index]
           : command->further_formats ? command->further_formats[index - usual]
                                      : NULL;
}

static bool read_format(jsi_invocation *invocation, const char *given, jsi_error *error) {
    char known[256] = "choose from";
    const char *format;
    for (size_t i = 0; (format = format_at(invocation->command, i)); i++) {
        if (!given || jsi_is_word(given, format)) {
            invocation->query.format = format;
            invocation->query.extent = strcmp(format, "text") == 0 ? JSI_BRIEF : JSI_WHOLE;
            return true;
        }
        size_t used = strlen(known);
        jsi_print(known + used, sizeof known - used, "%s %s", i ? "," : "", format);
    }
    jsi_report_option option = common_options[FORMAT];
    option.example = format_at(invocation->command, 0);
    return jsi_refuse_value(&option, given, known, error);
}

static bool refuse_region(const jsi_command *given, jsi_error *error) {
    char names[128] = "";
    for (const jsi_command *const *command = commands; *command; command++)
        if ((*command)->takes_region)
            jsi_print(names + strlen(names), sizeof names - strlen(names), "%s%s", names[0] ? ", " : "",
                      (*command)->name);
    return jsi_fail(error, "%s cannot be narrowed to a region. These can: %s", given->name, names);
}

static bool read_common(jsi_invocation *invocation, const jsi_value *values, jsi_error *error) {
    const jsi_value *threads = &values[THREADS];
    if (threads->text && (threads->whole < 1 || threads->whole > MAX_THREADS))
        return jsi_refuse_value(&common_options[THREADS], threads->text, "it must be from 1 to 1024", error);
    invocation->threads = (unsigned)threads->whole;
    invocation->scope.region = values[REGION].text;
    if (values[REGION].text && !invocation->command->takes_region) return refuse_region(invocation->command, error);
    invocation->scope.shows_runtime = values[RUNTIME].on;
    invocation->query.job_id = values[JOB].text;
    invocation->query.user = values[USER].text;
    if (values[JOB].text && (values[MPI].on || invocation->measurements.count > 1))
        return jsi_fail(error, "--job chooses one run, for one process. `jsireport jobs --job` gives its folder");
    invocation->mpi = values[MPI].on;
    invocation->csv_list = values[LIST].text ? values[LIST].text : invocation->command->csv_list;
    if (!read_format(invocation, values[FORMAT].text, error)) return false;
    if (values[LIST].text && (invocation->command->formats || strcmp(invocation->query.format, "csv") != 0))
        return jsi_fail(error, "--list chooses what a report shows with --format=csv, and has no other use");
    return true;
}

/* Naming them shows where the shell has split a value, as in `--ranks 0, 3`. */
static bool refuse_operands(const jsi_invocation *invocation, jsi_error *error) {
    char given[256] = "";
    JSI_EACH (operand, invocation->measurements) {
        size_t used = strlen(given);
        jsi_print(given + used, sizeof given - used, "%s '%s'", used ? "," : ":", *operand);
    }
    size_t count = invocation->measurements.count;
    return jsi_fail(error, "%s takes %s, but was given %zu folder%s%s", invocation->command->name,
                    operands_of(invocation->command), count, count == 1 ? "" : "s", given);
}

/* People type `--json` for `--format=json`, and the nearest real option is no help. */
static bool refuse_format_as_flag(const jsi_command *command, char *const *arguments, jsi_error *error) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        for (size_t i = 0; format_at(command, i); i++)
            if (jsi_starts_with(*arguments, "--") && jsi_is_word(*arguments + 2, format_at(command, i)))
                return jsi_fail(error, "there is no option %s. Did you mean --format=%s?", *arguments,
                                format_at(command, i));
    return false;
}

bool jsi_read_invocation(char *const *arguments, jsi_invocation *invocation, jsi_error *error) {
    const jsi_command *command = jsi_find_command(arguments[0]);
    *invocation = (jsi_invocation){.command = command};
    if (!command) return refuse_command(arguments[0], error);
    jsi_value scope[JSI_SCOPE_OPTIONS] = {0}, common[COMMON_OPTIONS] = {0};
    const jsi_option_list lists[] = {{command->options, JSI_MAX_OWN_OPTIONS, invocation->query.values},
                                     {jsi_scope_options, command->takes_store ? 0 : JSI_SCOPE_OPTIONS, scope},
                                     {common_options, command->takes_store ? REGION : COMMON_OPTIONS, common}};
    if (!jsi_read_arguments(arguments + 1, lists, JSI_COUNT(lists), &invocation->measurements, error))
        return refuse_format_as_flag(command, arguments + 1, error);
    if (!jsi_read_scope(scope, &invocation->scope, error) || !read_common(invocation, common, error)) return false;
    size_t count = invocation->measurements.count;
    if (count >= JSI_MAX(command->min_runs, 1) && count <= JSI_MAX(command->max_runs, 1)) return true;
    return refuse_operands(invocation, error);
}

void jsi_invocation_free(jsi_invocation *invocation) {
    free(invocation->measurements.items);
    jsi_rank_set_free(&invocation->scope.ranks);
}

static void print_commands(FILE *out) {
    fputs("Usage: jsireport COMMAND [options] MEASUREMENT\n\n"
          "Reports on a job that ran, or is running, under jsirun. MEASUREMENT is a run's folder, or the\n"
          "folder above it, which means its newest run. A STORE is any folder of runs.\n\nCommands:\n",
          out);
    for (const jsi_command *const *command = commands; *command; command++)
        fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->help);
    fputs("\nOptions of every command on a run (`jsireport COMMAND --help` adds its own):\n", out);
}

void jsi_print_help(FILE *out, const jsi_command *command) {
    if (command) {
        fprintf(out, "Usage: jsireport %s [options] %s\n\n%s\n\nOptions:\n", command->name, operands_of(command),
                command->help);
        jsi_print_options(out, command->options, JSI_MAX_OWN_OPTIONS);
    } else {
        print_commands(out);
    }
    bool takes_store = command && command->takes_store;
    jsi_print_options(out, jsi_scope_options, takes_store ? 0 : JSI_SCOPE_OPTIONS);
    jsi_print_options(out, common_options, takes_store ? REGION : COMMON_OPTIONS);
    fputs("\nExit status: 0 a report was made, 1 nothing could be read, 2 wrong usage, 3 findings reached --fail-on.\n",
          out);
}
