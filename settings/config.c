#include "settings/config.h"

#include "base/text.h"
#include "base/units.h"
#include "settings/launcher.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#define SEPARATORS " \t,"

/* Also without the quotes around it. */
static char *trimmed(char *text) {
    text += jsi_skip_space(text) - text;
    size_t length = strlen(text);
    while (length && strchr(" \t", text[length - 1])) length--;
    bool is_quoted = length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
    text[length - is_quoted] = '\0';
    return text + is_quoted;
}

static bool is_named(const char *name, const char *known) { return jsi_edit_distance(name, known) == 0; }

static bool take_option(jsi_config *config, jsi_option_id id, const char *value, jsi_error *error) {
    jsi_given alone[JSI_OPTION_COUNT] = {0};
    jsi_settings settings;
    alone[id] = (jsi_given){value, jsi_options[id].flag + 2};
    if (!jsi_settings_parse(alone, &settings, error)) {
        /* Whoever mistyped this one wanted to store less. */
        if (is_named(alone[id].name, "keep-arguments")) config->options[id] = (jsi_given){"off", alone[id].name};
        return false;
    }
    jsi_settings_free(&settings);
    config->options[id] = alone[id];
    return true;
}

static bool take_setting(jsi_config *config, const char *name, const char *value, jsi_error *error) {
    jsi_error why = {"it must begin with /"};
    const char *example = NULL;
    if (is_named(name, "exclude"))
        return config->exclude_count < JSI_COUNT(config->exclude)
               ? config->exclude[config->exclude_count++] = value,
                 true : jsi_fail(error, "there are too many lines of exclude. One may list several patterns");
    if (is_named(name, "store")) {
        if (value[0] == '/') return config->store = value, true;
        example = "/scratch/jsi";
    } else if (is_named(name, "min-length")) {
        if (jsi_parse_time(value, &config->min_length_ns, &why)) return true;
        example = "30s";
    } else if (is_named(name, "disable")) {
        if (jsi_parse_switch(value, &config->disabled, &why)) return true;
        example = "on";
    }
    if (example)
        return jsi_fail(error, "%s cannot be '%.100s': %s. Example: %s = %s", name, value, why.text, name, example);
    for (jsi_option_id id = 0; id < JSI_OPTION_COUNT; id++)
        if (is_named(name, jsi_options[id].flag + 2)) return take_option(config, id, value, error);
    return jsi_fail(error, "there is no setting '%.100s'", name);
}

static bool take_line(jsi_config *config, char *line, jsi_error *error) {
    for (char *hash = line; (hash = strchr(hash, '#')); hash += *hash != '\0')
        if (jsi_skip_space(line) == hash || strchr(" \t", hash[-1])) *hash = '\0';
    char *equals = strchr(line, '=');
    if (!equals) return !*jsi_skip_space(line) || jsi_fail(error, "it is not `name = value`");
    *equals = '\0';
    const char *name = trimmed(line), *value = trimmed(equals + 1);
    return !*value || take_setting(config, name + strspn(name, "-"), value, error);
}

static void read_file(jsi_config *config, size_t file, bool must_exist, jsi_config_complaint *complain, void *context) {
    const char *path = config->paths[file];
    char *rest = config->texts[file];
    jsi_error error;
    errno = 0;
    size_t length = jsi_read_small_file(path, rest, JSI_MAX_CONFIG_BYTES);
    bool is_sound = length == JSI_MAX_CONFIG_BYTES - 1 ? jsi_fail(&error, "%s is longer than 16 KB", path)
                    : strlen(rest) < length            ? jsi_fail(&error, "%s is not text in UTF-8", path)
                    : !length && errno && (must_exist || errno != ENOENT) ? jsi_fail(&error, "cannot read %s: %m", path)
                                                                          : true;
    if (!is_sound && complain) complain(error.text, context);
    for (unsigned number = 1; is_sound && *rest; number++) {
        char *line = rest;
        rest += strcspn(rest, "\r\n");
        size_t end_bytes = jsi_starts_with(rest, "\r\n") ? 2 : *rest != '\0';
        *rest = '\0';
        rest += end_bytes;
        if (take_line(config, line, &error) || !complain) continue;
        jsi_fail(&error, "%s, line %u: %s", path, number, error.text);
        complain(error.text, context);
    }
}

void jsi_config_read(jsi_config *config, const char *libraries, jsi_config_complaint *complain, void *context) {
    const char *named = jsi_variable(JSI_CONFIG_VARIABLE), *home = jsi_variable("HOME");
    memset(config, 0, offsetof(jsi_config, paths));
    jsi_print(config->paths[0], PATH_MAX, "%s", named);
    if (!named[0])
        jsi_print(config->paths[0], PATH_MAX, "%.*setc/jsi.conf",
                  (int)jsi_minus_or_zero(strlen(libraries), strlen(JSI_LIBRARY_DIR)), libraries);
    jsi_print(config->paths[1], PATH_MAX, "%s/.config/jsi.conf", home);
    read_file(config, 0, named[0], complain, context);
    if (home[0]) read_file(config, 1, false, complain, context);
}

void jsi_given_from_config(const jsi_config *config, bool under_jsirun, jsi_given given[JSI_OPTION_COUNT]) {
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++)
        if (!given[i].text && (under_jsirun || !jsi_options[i].needs_jsirun)) given[i] = config->options[i];
}

bool jsi_config_excludes(const jsi_config *config, const char *name, const char *path) {
    char pattern[PATH_MAX];
    for (size_t i = 0; i < config->exclude_count; i++) {
        for (const char *at = config->exclude[i]; *(at += strspn(at, SEPARATORS)); at += strlen(pattern)) {
            jsi_print(pattern, sizeof pattern, "%.*s", (int)strcspn(at, SEPARATORS), at);
            if (fnmatch(pattern, strchr(pattern, '/') ? path : name, 0) == 0) return true;
        }
    }
    return false;
}
