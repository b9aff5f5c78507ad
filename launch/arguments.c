#include "launch/arguments.h"

#include "base/options.h"
#include "base/text.h"
#include "base/units.h"
#include "settings/launcher.h"

#include <string.h>
#include <unistd.h>

#define VARIABLE_PREFIX "JSI_SAMPLE_"

/* MSToolkit's flags that take a bare number, and the unit that it has there. */
static const struct {
    const char *name;
    jsi_option_id option;
    const char *unit;
} number_aliases[] = {{"samp_interval", JSI_OPTION_PERIOD, "s"}, {"samp_ratio", JSI_OPTION_RANKS, "%"}};

static const struct {
    const char *name, *advice;
} foreign_flags[] = {
    {"samp_mode", "use --select and --sample-ranks"},
    {"samp_random", "use --select=random"},
    {"samp_time", "use --window, such as --window=100ms/1s"},
    {"enable_samp_temp", "use --window, such as --window=100ms/1s"},
    {"samp_temp_mode", "use --window, such as --window=100ms/1s"},
    {"window_enable", "use --window=ON/EVERY, such as --window=100ms/1s"},
    {"window_disable", "use --window=ON/EVERY, such as --window=100ms/1s"},
    {"samp_dynscale", "use --budget, such as --budget=1%"},
    {"print_stg", "run `jsireport structure` afterwards"},
    {"samp_events", "use --trigger, such as --trigger=PAPI_TOT_CYC@1000000"},
    {"accl", "use --gpu"},
};

/* An option's `val` is its number, that plus NEGATED for a switch's --no- form, or one of these. */
enum { PMU = JSI_OPTION_COUNT, ALWAYS_ON, HELP, VERSION, CHECK, SITE, FIRST_NUMBER_ALIAS, NEGATED = 256 };

static const struct option other_flags[] = {
    {"help", no_argument, NULL, HELP},
    {"h", no_argument, NULL, HELP},
    {"version", no_argument, NULL, VERSION},
    {"V", no_argument, NULL, VERSION},
    {"check", no_argument, NULL, CHECK},
    {"site-env", no_argument, NULL, SITE},
    {"o", required_argument, NULL, JSI_OPTION_OUT},
    {"output", required_argument, NULL, JSI_OPTION_OUT},
    {"collect_memory", optional_argument, NULL, JSI_OPTION_MEMORY},
    {"collect_omp", optional_argument, NULL, JSI_OPTION_OPENMP},
    {"collect_accl", optional_argument, NULL, JSI_OPTION_GPU},
    {"collect_pthread", optional_argument, NULL, ALWAYS_ON},
    {"collect_mpi", optional_argument, NULL, ALWAYS_ON},
    {"collect_io", optional_argument, NULL, ALWAYS_ON},
    {"pmu", optional_argument, NULL, PMU},
    {"no-pmu", optional_argument, NULL, PMU + NEGATED},
    {"enable_sample", optional_argument, NULL, ALWAYS_ON},
};

typedef struct {
    jsi_command_line line;
    struct option table[2 * (size_t)JSI_OPTION_COUNT + JSI_COUNT(other_flags) + JSI_COUNT(number_aliases) + 1];
    char negated_names[JSI_OPTION_COUNT][32];
    bool pmu_given, pmu;
} reading;

static void list_options(reading *at) {
    struct option *row = at->table;
    for (int i = 0; i < JSI_OPTION_COUNT; i++)
        *row++ = (struct option){jsi_options[i].flag + 2,
                                 jsi_options[i].value_name ? required_argument : optional_argument, NULL, i};
    for (int i = 0; i < JSI_OPTION_COUNT; i++) {
        jsi_print(at->negated_names[i], sizeof at->negated_names[i], "no-%s", jsi_options[i].flag + 2);
        if (!jsi_options[i].value_name)
            *row++ = (struct option){at->negated_names[i], optional_argument, NULL, i + NEGATED};
    }
    for (size_t i = 0; i < JSI_COUNT(other_flags); i++) *row++ = other_flags[i];
    for (int i = 0; i < (int)JSI_COUNT(number_aliases); i++)
        *row++ = (struct option){number_aliases[i].name, required_argument, NULL, FIRST_NUMBER_ALIAS + i};
    at->line.options = at->table;
}

static bool has_value(const jsi_command_line *line, const char *example, jsi_error *error) {
    return line->value || jsi_fail(error, "%s needs a value. Example: %s %s", line->typed, line->typed, example);
}

static bool read_switch(jsi_command_line *line, const char *flag, bool negated, jsi_given *given, jsi_error *error) {
    if (negated && line->value) return jsi_fail(error, "--no-%s takes no value. Example: %s=off", flag + 2, flag);
    const char *next = negated || line->value ? NULL : *line->words;
    /* `--promote off`. The words true, yes and false are programs too, so those count only just before `--`. */
    bool before_program =
        next && line->words[1] && strcmp(line->words[1], "--") == 0 && jsi_parse_switch(next, &(bool){0}, NULL);
    if (before_program || (next && (jsi_is_word(next, "on") || jsi_is_word(next, "off")))) line->value = *line->words++;
    *given = (jsi_given){line->value ? line->value : negated ? "off" : "on", flag};
    return true;
}

static bool refuse(const jsi_command_line *line, jsi_error *error) {
    for (size_t i = 0; i < JSI_COUNT(foreign_flags); i++)
        if (jsi_edit_distance(line->name, foreign_flags[i].name) == 0)
            return jsi_fail(error, "%.80s is MSToolkit's; %s", line->typed, foreign_flags[i].advice);
    const char *nearest = jsi_nearest_option(line);
    if (nearest) return jsi_fail(error, "there is no option %.80s. Did you mean --%s?", line->typed, nearest);
    return jsi_fail(error,
                    "there is no option %.80s. The launcher's options go before jsirun, and the program's after --",
                    line->typed);
}

static bool read_number_alias(const jsi_command_line *line, int alias, jsi_arguments *arguments, jsi_error *error) {
    jsi_option_id option = number_aliases[alias].option;
    if (!has_value(line, "1", error)) return false;
    bool bare = line->value[strspn(line->value, "0123456789.eE+- ")] == '\0';
    jsi_print(arguments->texts[option], sizeof arguments->texts[option], "%s%s", line->value,
              bare ? number_aliases[alias].unit : "");
    arguments->given[option] = (jsi_given){arguments->texts[option], number_aliases[alias].name};
    return true;
}

static bool read_option(reading *at, int code, jsi_arguments *arguments, jsi_error *error) {
    jsi_command_line *line = &at->line;
    int id = code % NEGATED;
    jsi_given pmu = {.text = ""};
    switch (id) {
    case JSI_UNKNOWN_OPTION: return refuse(line, error);
    case HELP: return arguments->action = JSI_SHOW_HELP, true;
    case VERSION: return arguments->action = JSI_SHOW_VERSION, true;
    case CHECK: return arguments->action = JSI_CHECK, true;
    case SITE: return arguments->action = JSI_SHOW_SITE, true;
    case ALWAYS_ON: return true;
    case PMU:
        at->pmu_given = true;
        return read_switch(line, "--pmu", code != id, &pmu, error) &&
               (jsi_parse_switch(pmu.text, &at->pmu, error) ||
                jsi_fail(error, "--pmu cannot be '%.100s': %s. Example: --pmu=on", pmu.text, error->text));
    default:
        if (id >= FIRST_NUMBER_ALIAS) return read_number_alias(line, id - FIRST_NUMBER_ALIAS, arguments, error);
        if (!jsi_options[id].value_name)
            return read_switch(line, jsi_options[id].flag, code != id, &arguments->given[id], error);
        arguments->given[id] = (jsi_given){line->value, jsi_options[id].flag};
        return has_value(line, jsi_options[id].example, error);
    }
}

static void fill_from(jsi_given *given, const char *variable) {
    const char *text = getenv(variable);
    if (!given->text && text && *jsi_skip_space(text)) *given = (jsi_given){text, variable};
}

/* A flag beats a variable, so --full also beats the variables for the options that it stands for. */
static void add_variables(const reading *at, jsi_given given[JSI_OPTION_COUNT]) {
    bool full = false, pmu = at->pmu;
    if (given[JSI_OPTION_FULL].text) jsi_parse_switch(given[JSI_OPTION_FULL].text, &full, NULL);
    for (size_t i = 0; full && i < JSI_OPTION_COUNT; i++)
        if (!given[i].text && jsi_options[i].under_full)
            given[i] = (jsi_given){jsi_options[i].under_full, jsi_options[i].flag};
    if (at->pmu_given && !at->pmu && !given[JSI_OPTION_EVENTS].text)
        given[JSI_OPTION_EVENTS] = (jsi_given){"none", "--no-pmu"};
    jsi_given_from_variables(given);
    fill_from(&given[JSI_OPTION_BACKTRACE], "JSI_ENABLE_BACKTRACE");
    fill_from(&given[JSI_OPTION_EVENTS], "JSI_COLLECT_PMU_EVENT");
    if (!at->pmu_given) jsi_parse_switch(jsi_variable("JSI_ENABLE_PMU"), &pmu, NULL);
    if (pmu && !given[JSI_OPTION_EVENTS].text)
        given[JSI_OPTION_EVENTS] = (jsi_given){"PAPI_TOT_INS,PAPI_TOT_CYC", "--pmu"};
}

bool jsi_arguments_parse(char **words, jsi_arguments *arguments, jsi_error *error) {
    reading at = {.line.words = words};
    list_options(&at);
    *arguments = (jsi_arguments){0};
    for (int code; arguments->action == JSI_RUN && (code = jsi_next_option(&at.line)) != JSI_AT_OPERAND &&
                   code != JSI_AFTER_OPTIONS;)
        if (!read_option(&at, code, arguments, error)) return false;
    add_variables(&at, arguments->given);
    arguments->program = at.line.words;
    return *at.line.words || arguments->action != JSI_RUN ||
           jsi_fail(error, "no program was given. Example: mpirun -np 4 jsirun -- ./app");
}

void jsi_warn_of_unknown_variables(FILE *out) {
    for (char **entry = environ; *entry; entry++) {
        char name[80];
        const char *nearest = NULL;
        size_t least = SIZE_MAX, length = strcspn(*entry, "=");
        if (!jsi_starts_with(*entry, VARIABLE_PREFIX) || !(*entry)[length] || !(*entry)[length + 1]) continue;
        jsi_print(name, sizeof name, "%.*s", (int)length, *entry);
        for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
            size_t by_flag = jsi_typing_errors(name + strlen(VARIABLE_PREFIX), jsi_options[i].flag + 2);
            size_t by_variable = jsi_typing_errors(name + strlen(VARIABLE_PREFIX),
                                                   jsi_options[i].variable + strlen(VARIABLE_PREFIX)),
                   distance = JSI_MIN(by_flag, by_variable);
            if (distance < least) least = distance, nearest = jsi_options[i].variable;
        }
        jsi_make_printable(name);
        if (!nearest)
            fprintf(out, "jsirun: warning: %s is not a setting. See jsirun --help.\n", name);
        else if (strcmp(name, nearest) != 0)
            fprintf(out, "jsirun: warning: %s is not a setting. Did you mean %s?\n", name, nearest);
    }
}

void jsi_print_help(FILE *out) {
    fputs("Profiles an MPI, threaded or serial program, without rebuilding it.\n\n"
          "  mpirun -np 64 jsirun [options] -- ./app     inside any launcher\n"
          "  jsirun [options] -- mpirun -np 64 ./app     around it\n"
          "  jsirun [options] -- ./app                   alone\n\n"
          "Then: jsireport anomalies measurement\n\n"
          "A flag beats its variable, and that beats jsi.conf. A switch also has a --no- form.\n",
          out);
    for (const jsi_option *option = jsi_options; option < jsi_options + JSI_OPTION_COUNT; option++)
        fprintf(out, "\n  %s%s%s  (%s; default %s)\n      %s\n", option->flag, option->value_name ? " " : "",
                option->value_name ? option->value_name : "", option->variable, option->fallback, option->help);
    fputs("\n  --check\n      Say what this machine allows and how to get what is missing, and run nothing.\n"
          "\n  --site-env\n      Print the variables with which every MPI job is measured, with nothing typed.\n"
          "\n  --help, --version\n\n"
          "jsirun ends as the program ends. It exits 125 if it refuses to start, 126 if the program cannot be run,\n"
          "and 127 if that is not found.\n",
          out);
}
