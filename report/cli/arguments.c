#include "report/cli/arguments.h"

#include "base/text.h"
#include "base/units.h"

const jsi_report_option jsi_scope_options[JSI_SCOPE_OPTIONS] = {
    [JSI_SCOPE_RANKS] = {"--ranks", JSI_TAKES_TEXT, "SET", "0,3,8-15", .help = "Only these ranks."},
    [JSI_SCOPE_FROM] = {"--from", JSI_TAKES_TIME, "TIME", "2:10", .help = "Only from this time after the job's start."},
    [JSI_SCOPE_UNTIL] = {"--until", JSI_TAKES_TIME, "TIME", "90s", .help = "Only until this time."},
    [JSI_SCOPE_BINARIES] = {"--binaries", JSI_TAKES_TEXT, "DIRS", "old/bin:old/lib",
                            .help = "Where else to look for the programs and libraries that ran."},
};

bool jsi_refuse_value(const jsi_report_option *option, const char *text, const char *reason, jsi_error *error) {
    return jsi_fail(error, "%s cannot be '%.100s': %s. Example: %s=%s", option->flag, text, reason, option->flag,
                    option->example ? option->example : "on");
}

static bool read_value(const jsi_report_option *option, const char *text, jsi_value *value, jsi_error *error) {
    jsi_error why = {"it is empty"};
    bool sound = false;
    value->text = text;
    switch (option->takes) {
    case JSI_TAKES_NOTHING: sound = jsi_parse_switch(text, &value->on, &why); break;
    case JSI_TAKES_TEXT: sound = *jsi_skip_space(text); break;
    case JSI_TAKES_TIME: sound = jsi_parse_time(text, &value->ns, &why); break;
    case JSI_TAKES_SHARE: sound = jsi_parse_share(text, &value->share, &why); break;
    case JSI_TAKES_WHOLE: sound = jsi_parse_whole(text, &value->whole, &why); break;
    }
    return sound || jsi_refuse_value(option, text, why.text, error);
}

typedef struct {
    const jsi_report_option *option;
    jsi_value *value;
    size_t distance;
} match;

/* Case, and `_` for `-`, make no difference. */
static match nearest_option(const char *flag, const jsi_option_list *lists, size_t list_count) {
    match best = {.distance = SIZE_MAX};
    for (const jsi_option_list *list = lists; list < lists + list_count; list++) {
        for (size_t i = 0; i < list->most && list->options[i].flag; i++) {
            const jsi_report_option *option = &list->options[i];
            bool is_short = option->short_flag && strcmp(flag, option->short_flag) == 0;
            size_t distance = is_short ? 0 : jsi_edit_distance(flag, option->flag);
            if (distance < best.distance) best = (match){option, &list->values[i], distance};
        }
    }
    return best;
}

/* Moves `*at` on where the value is the next argument. */
static bool read_option(char *const **at, const jsi_option_list *lists, size_t list_count, jsi_error *error) {
    const char *argument = **at, *equals = strchr(argument, '=');
    char flag[64];
    jsi_print(flag, sizeof flag, "%.*s", (int)strcspn(argument, "="), argument);
    match found = nearest_option(flag, lists, list_count);
    if (!found.option || found.distance > JSI_MAX_TYPING_ERRORS) return jsi_fail(error, "there is no option %s", flag);
    if (found.distance) return jsi_fail(error, "there is no option %s. Did you mean %s?", flag, found.option->flag);
    const char *text = equals ? equals + 1 : found.option->takes == JSI_TAKES_NOTHING ? "on" : *++*at;
    if (!text) return jsi_fail(error, "%s needs a value. Example: %s %s", flag, flag, found.option->example);
    return read_value(found.option, text, found.value, error);
}

bool jsi_read_arguments(char *const *arguments, const jsi_option_list *lists, size_t list_count, jsi_operands *operands,
                        jsi_error *error) {
    bool options_ended = false;
    for (char *const *at = arguments; *at; at++) {
        if (options_ended || (*at)[0] != '-' || !(*at)[1])
            JSI_PUSH(*operands, *at);
        else if (strcmp(*at, "--") == 0)
            options_ended = true;
        else if (!read_option(&at, lists, list_count, error))
            return false;
    }
    for (const jsi_option_list *list = lists; list < lists + list_count; list++)
        for (size_t i = 0; i < list->most; i++)
            if (list->options[i].required && !list->values[i].text)
                return jsi_fail(error, "%s is needed. Example: %s %s", list->options[i].flag, list->options[i].flag,
                                list->options[i].example);
    return true;
}

void jsi_print_options(FILE *out, const jsi_report_option *options, size_t most) {
    for (const jsi_report_option *option = options; option < options + most && option->flag; option++) {
        char usage[64];
        jsi_print(usage, sizeof usage, "%s%s%s %s", option->short_flag ? option->short_flag : "",
                  option->short_flag ? ", " : "", option->flag, option->value_name ? option->value_name : "");
        fprintf(out, "  %-20s %s\n", usage, option->help);
    }
}

bool jsi_read_scope(const jsi_value values[JSI_SCOPE_OPTIONS], jsi_scope *scope, jsi_error *error) {
    const jsi_value *from = &values[JSI_SCOPE_FROM], *until = &values[JSI_SCOPE_UNTIL];
    *scope = (jsi_scope){.from_ns = from->ns, .until_ns = until->ns, .binaries = values[JSI_SCOPE_BINARIES].text};
    if (until->text && until->ns <= from->ns)
        return jsi_refuse_value(&jsi_scope_options[JSI_SCOPE_UNTIL], until->text,
                                from->text ? "it must be later than --from" : "it must be later than the start", error);
    const char *ranks = values[JSI_SCOPE_RANKS].text;
    jsi_error why = {"it names no rank"};
    if (!ranks || jsi_is_word(ranks, "all")) return true;
    return (jsi_rank_set_parse(ranks, &scope->ranks, &why) && scope->ranks.count) ||
           jsi_refuse_value(&jsi_scope_options[JSI_SCOPE_RANKS], ranks, why.text, error);
}

static bool asks_for(char *const *arguments, const char *flag) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, flag) == 0) return true;
    return false;
}

bool jsi_asks_for_help(char *const *arguments) { return asks_for(arguments, "--help") || asks_for(arguments, "-h"); }
bool jsi_asks_for_version(char *const *arguments) { return asks_for(arguments, "--version"); }
