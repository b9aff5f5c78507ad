#include "base/options.h"

#include "base/text.h"

#include <string.h>

static size_t dash_length(const char *word) {
    if (jsi_starts_with(word, "\u2013") || jsi_starts_with(word, "\u2014")) return strlen("\u2013");
    return word[0] != '-' || !word[1] ? 0 : word[1] == '-' ? 2 : 1;
}

int jsi_next_option(jsi_command_line *line) {
    if (!*line->words) return JSI_AFTER_OPTIONS;
    if (!dash_length(*line->words)) return JSI_AT_OPERAND;
    line->typed = *line->words++;
    const char *name = line->typed + dash_length(line->typed), *equals = strchr(name, '=');
    if (!name[0]) return JSI_AFTER_OPTIONS;
    jsi_print(line->name, sizeof line->name, "%.*s", (int)strcspn(name, "="), name);
    const struct option *option = line->options;
    while (option->name && jsi_edit_distance(line->name, option->name) != 0) option++;
    if (!option->name) return JSI_UNKNOWN_OPTION;

    char flag[sizeof line->name + sizeof "--="];
    jsi_print(flag, sizeof flag, "--%s%s", option->name, equals ? "=" : "");
    char *words[] = {"", flag, *line->words && strcmp(*line->words, "--") != 0 ? *line->words : NULL, NULL};
    optind = 0;
    optarg = NULL;
    getopt_long(words[2] ? 3 : 2, words, "+:", line->options, NULL);
    line->value = equals ? equals + 1 : optarg;
    line->words += optind - 2;
    return option->val;
}

const char *jsi_nearest_option(const jsi_command_line *line) {
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (const struct option *option = line->options; option->name; option++) {
        size_t distance = jsi_typing_errors(line->name, option->name);
        if (option->name[1] && distance < least) least = distance, nearest = option->name;
    }
    return nearest;
}
