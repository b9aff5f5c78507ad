#include "launch/arguments.h"

#include "base/text.h"
#include "base/units.h"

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
    {"accl", "use --gpu"},
};

typedef struct {
    char **words;
    char name[64]; /* without dashes or value */
    const char *typed, *value;
    bool pmu_given, pmu;
} reading;

/* Editors turn two hyphens into a dash. Returns how many bytes the dashes take. */
static size_t dash_length(const char *word) {
    if (jsi_starts_with(word, "\u2013") || jsi_starts_with(word, "\u2014")) return strlen("\u2013");
    return word[0] != '-' ? 0 : word[1] == '-' ? 2 : 1;
}

static bool is_named(const char *name, const char *wanted) { return jsi_edit_distance(name, wanted) == 0; }

static bool take_value(reading *at, const char *example, jsi_error *error) {
    if (!at->value && *at->words && strcmp(*at->words, "--") != 0) at->value = *at->words++;
    return at->value || jsi_fail(error, "%s needs a value. Example: %s %s", at->typed, at->typed, example);
}

static bool read_switch(reading *at, const jsi_option *option, bool negated, jsi_given *given, jsi_error *error) {
    if (negated && at->value)
        return jsi_fail(error, "--no-%s takes no value. Example: %s=off", option->flag + 2, option->flag);
    /* `--promote off`. The words true, yes and false are programs too, so only these two are taken for a value. */
    bool follows =
        !negated && !at->value && *at->words && (jsi_is_word(*at->words, "on") || jsi_is_word(*at->words, "off"));
    bool before_program = !negated && !at->value && *at->words && at->words[1] && strcmp(at->words[1], "--") == 0 &&
                          jsi_parse_switch(*at->words, &(bool){0}, NULL);
    if (follows || before_program) at->value = *at->words++;
    *given = (jsi_given){at->value ? at->value : negated ? "off" : "on", option->flag};
    return true;
}

static bool refuse(const reading *at, jsi_error *error) {
    for (size_t i = 0; i < JSI_COUNT(foreign_flags); i++)
        if (is_named(at->name, foreign_flags[i].name))
            return jsi_fail(error, "%.80s is MSToolkit's; %s", at->typed, foreign_flags[i].advice);
    const char *nearest = NULL;
    size_t least = strlen(at->name) / 3 + 1;
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
        const char *name = jsi_options[i].flag + 2;
        size_t distance = strlen(at->name) > 2 && strstr(name, at->name) ? 0 : jsi_edit_distance(at->name, name);
        if (distance < least) least = distance, nearest = jsi_options[i].flag;
    }
    if (nearest) return jsi_fail(error, "there is no option %.80s. Did you mean %s?", at->typed, nearest);
    return jsi_fail(error,
                    "there is no option %.80s. The launcher's options go before jsirun, and the program's after --",
                    at->typed);
}

static bool read_alias(reading *at, jsi_arguments *arguments, jsi_error *error) {
    for (size_t i = 0; i < JSI_COUNT(number_aliases); i++) {
        jsi_option_id option = number_aliases[i].option;
        if (!is_named(at->name, number_aliases[i].name)) continue;
        if (!take_value(at, "1", error)) return false;
        bool bare = at->value[strspn(at->value, "0123456789.eE+- ")] == '\0';
        jsi_print(arguments->texts[option], sizeof arguments->texts[option], "%s%s", at->value,
                  bare ? number_aliases[i].unit : "");
        arguments->given[option] = (jsi_given){arguments->texts[option], number_aliases[i].name};
        return true;
    }
    if (is_named(at->name, "collect_memory"))
        return read_switch(at, &jsi_options[JSI_OPTION_MEMORY], false, &arguments->given[JSI_OPTION_MEMORY], error);
    if (is_named(at->name, "pmu") || is_named(at->name, "no-pmu")) {
        jsi_given given;
        at->pmu_given = true;
        return read_switch(at, &(jsi_option){.flag = "--pmu"}, !is_named(at->name, "pmu"), &given, error) &&
               (jsi_parse_switch(given.text, &at->pmu, error) ||
                jsi_fail(error, "--pmu cannot be '%.100s': %s. Example: --pmu=on", given.text, error->text));
    }
    return is_named(at->name, "enable_sample") /* sampling is always on */ || refuse(at, error);
}

static bool read_flag(reading *at, jsi_arguments *arguments, jsi_error *error) {
    if (is_named(at->name, "help") || strcmp(at->name, "h") == 0) return arguments->action = JSI_SHOW_HELP, true;
    if (is_named(at->name, "version") || strcmp(at->name, "V") == 0) return arguments->action = JSI_SHOW_VERSION, true;
    if (is_named(at->name, "check")) return arguments->action = JSI_CHECK, true;
    bool negated = jsi_starts_with(at->name, "no-") || jsi_starts_with(at->name, "no_");
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
        const jsi_option *option = &jsi_options[i];
        bool is_short = i == JSI_OPTION_OUT && (strcmp(at->name, "o") == 0 || is_named(at->name, "output"));
        if (!option->value_name && is_named(at->name + (negated ? strlen("no-") : 0), option->flag + 2))
            return read_switch(at, option, negated, &arguments->given[i], error);
        if (!is_short && !is_named(at->name, option->flag + 2)) continue;
        if (!take_value(at, option->example, error)) return false;
        arguments->given[i] = (jsi_given){at->value, option->flag};
        return true;
    }
    return read_alias(at, arguments, error);
}

static void fill_from(jsi_given *given, const char *variable) {
    const char *text = getenv(variable);
    if (!given->text && text && *jsi_skip_space(text)) *given = (jsi_given){text, variable};
}

/* A flag beats a variable, so --full also beats the variables for the options that it stands for. */
static void add_variables(const reading *at, jsi_given given[JSI_OPTION_COUNT]) {
    bool full = false;
    if (given[JSI_OPTION_FULL].text) jsi_parse_switch(given[JSI_OPTION_FULL].text, &full, NULL);
    for (size_t i = 0; full && i < JSI_OPTION_COUNT; i++)
        if (!given[i].text && jsi_options[i].under_full)
            given[i] = (jsi_given){jsi_options[i].under_full, jsi_options[i].flag};
    if (at->pmu_given && !at->pmu && !given[JSI_OPTION_EVENTS].text)
        given[JSI_OPTION_EVENTS] = (jsi_given){"none", "--no-pmu"};
    jsi_given_from_variables(given);
    fill_from(&given[JSI_OPTION_BACKTRACE], "JSI_ENABLE_BACKTRACE");
    fill_from(&given[JSI_OPTION_EVENTS], "JSI_COLLECT_PMU_EVENT");
    if (at->pmu && !given[JSI_OPTION_EVENTS].text)
        given[JSI_OPTION_EVENTS] = (jsi_given){"PAPI_TOT_INS,PAPI_TOT_CYC", "--pmu"};
}

bool jsi_arguments_parse(char **words, jsi_arguments *arguments, jsi_error *error) {
    reading at = {.words = words};
    *arguments = (jsi_arguments){0};
    while (*at.words && dash_length(*at.words) && arguments->action == JSI_RUN) {
        at.typed = *at.words++;
        const char *name = at.typed + dash_length(at.typed), *equals = strchr(name, '=');
        if (!name[0] && strcmp(at.typed, "-") != 0) break;
        at.value = equals ? equals + 1 : NULL;
        jsi_print(at.name, sizeof at.name, "%.*s", (int)strcspn(name, "="), name);
        if (!read_flag(&at, arguments, error)) return false;
    }
    add_variables(&at, arguments->given);
    arguments->program = at.words;
    return *at.words || arguments->action != JSI_RUN ||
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
            size_t by_flag = jsi_edit_distance(name + strlen(VARIABLE_PREFIX), jsi_options[i].flag + 2);
            size_t by_variable = jsi_edit_distance(name, jsi_options[i].variable),
                   distance = JSI_MIN(by_flag, by_variable);
            if (distance < least) least = distance, nearest = jsi_options[i].variable;
        }
        jsi_make_printable(name);
        if (strcmp(name, nearest) != 0)
            fprintf(out, "jsirun: warning: %s is not a setting. Did you mean %s?\n", name, nearest);
    }
}

void jsi_print_help(FILE *out) {
    fputs("Profiles an MPI, threaded or serial program, without rebuilding it.\n\n"
          "  mpirun -np 64 jsirun [options] -- ./app     inside any launcher\n"
          "  jsirun [options] -- mpirun -np 64 ./app     around it\n"
          "  jsirun [options] -- ./app                   alone\n\n"
          "Then: jsireport anomalies measurement\n\n"
          "A flag beats its variable. A switch also has a --no- form.\n",
          out);
    for (const jsi_option *option = jsi_options; option < jsi_options + JSI_OPTION_COUNT; option++)
        fprintf(out, "\n  %s%s%s  (%s; default %s)\n      %s\n", option->flag, option->value_name ? " " : "",
                option->value_name ? option->value_name : "", option->variable, option->fallback, option->help);
    fputs("\n  --check\n      Say what this machine allows and how to get what is missing, and run nothing.\n"
          "\n  --help, --version\n\n"
          "jsirun ends as the program ends. It exits 125 if it refuses to start, 126 if the program cannot be run,\n"
          "and 127 if that is not found.\n",
          out);
}
