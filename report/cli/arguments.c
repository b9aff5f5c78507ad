#include "report/cli/arguments.h"

#include "base/clock.h"
#include "base/options.h"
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

/* Local time, or so long ago. */
static bool parse_date(const char *text, uint64_t *unix_ns, jsi_error *error) {
    static const char *const forms[] = {" %Y-%m-%d ", " %Y-%m-%d %H:%M ", " %Y-%m-%dT%H:%M ", " %Y-%m-%d %T ",
                                        " %Y-%m-%dT%T "};
    for (size_t i = 0; i < JSI_COUNT(forms); i++) {
        struct tm date = {.tm_isdst = -1};
        const char *rest = strptime(text, forms[i], &date);
        int day = date.tm_mday;
        time_t unix_s = rest && !*rest ? mktime(&date) : -1;
        if (unix_s > 0 && date.tm_mday == day && (uint64_t)unix_s < JSI_LATEST_UNIX_NS / JSI_S)
            return *unix_ns = (uint64_t)unix_s * JSI_S, true;
    }
    uint64_t ago_ns;
    if (strchr(text, ':') || !jsi_parse_time(text, &ago_ns, NULL))
        return jsi_fail(error, "it is neither YEAR-MONTH-DAY nor a time such as 7d");
    return *unix_ns = JSI_MAX(jsi_minus_or_zero(jsi_clock_ns(CLOCK_REALTIME), ago_ns), 1), true;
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
    case JSI_TAKES_SIZE: sound = jsi_parse_size(text, &value->whole, &why); break;
    case JSI_TAKES_DATE: sound = parse_date(text, &value->ns, &why); break;
    }
    return sound || jsi_refuse_value(option, text, why.text, error);
}

typedef struct {
    const jsi_report_option *option;
    jsi_value *value;
} known_option;

static bool read_words(jsi_command_line *line, const known_option *known, jsi_operands *operands, jsi_error *error) {
    for (int code; (code = jsi_next_option(line)) != JSI_AFTER_OPTIONS;) {
        if (code == JSI_AT_OPERAND) {
            JSI_PUSH(*operands, *line->words++);
            continue;
        }
        int length = (int)JSI_MIN(strcspn(line->typed, "="), sizeof line->name);
        if (code == JSI_UNKNOWN_OPTION && jsi_nearest_option(line))
            return jsi_fail(error, "there is no option %.*s. Did you mean --%s?", length, line->typed,
                            jsi_nearest_option(line));
        if (code == JSI_UNKNOWN_OPTION) return jsi_fail(error, "there is no option %.*s", length, line->typed);
        const jsi_report_option *option =
            known[code].option; /* NOLINT(clang-analyzer-core.NullDereference): it is a row */
        if (!line->value && option->takes != JSI_TAKES_NOTHING)
            return jsi_fail(error, "%s needs a value. Example: %s %s", line->typed, line->typed, option->example);
        if (!read_value(option, line->value ? line->value : "on", known[code].value, error)) return false;
    }
    while (*line->words) JSI_PUSH(*operands, *line->words++);
    return true;
}

bool jsi_read_arguments(char *const *arguments, const jsi_option_list *lists, size_t list_count, jsi_operands *operands,
                        jsi_error *error) {
    JSI_ARRAY(known_option) known = {0};
    JSI_ARRAY(struct option) table = {0};
    for (const jsi_option_list *list = lists; list < lists + list_count; list++) {
        for (const jsi_report_option *option = list->options; option < list->options + list->most && option->flag;
             option++) {
            int argument = option->takes == JSI_TAKES_NOTHING ? optional_argument : required_argument;
            JSI_PUSH(table, (struct option){option->flag + 2, argument, NULL, (int)known.count});
            if (option->short_flag)
                JSI_PUSH(table, (struct option){option->short_flag + 1, argument, NULL, (int)known.count});
            JSI_PUSH(known, (known_option){option, &list->values[option - list->options]});
        }
    }
    JSI_PUSH(table, (struct option){0});
    bool sound = read_words(&(jsi_command_line){arguments, .options = table.items}, known.items, operands, error);
    JSI_EACH (each, known)
        if (sound && each->option->required && !each->value->text)
            sound = jsi_fail(error, "%s is needed. Example: %s %s", each->option->flag, each->option->flag,
                             each->option->example);
    free(known.items);
    free(table.items);
    return sound;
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
