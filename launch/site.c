#include "launch/site.h"

#include "base/text.h"
#include "launch/environment.h"
#include "settings/config.h"
#include "settings/launcher.h"

#include <string.h>

static jsi_config config;

static void warn_once(const char *text, void *has_warned) {
    if (!*(bool *)has_warned) jsi_say_for_job("warning: %s. That is left out", text);
    *(bool *)has_warned = true;
}

bool jsi_add_config(jsi_arguments *arguments, jsi_error *error) {
    char libraries[PATH_MAX];
    if (!jsi_find_libraries(libraries, error)) return false;
    jsi_config_read(&config, libraries, warn_once, &(bool){getenv(JSI_ROOT_VARIABLE)});
    jsi_given_from_config(&config, true, arguments->given);
    return true;
}

bool jsi_print_site_variables(FILE *out, jsi_error *error) {
    static const char *const names[] = {"LD_PRELOAD", "ASAN_OPTIONS", JSI_SITE_VARIABLE, JSI_CONFIG_VARIABLE};
    char libraries[PATH_MAX], path[PATH_MAX];
    const char *named = jsi_variable(JSI_CONFIG_VARIABLE);
    if (!jsi_find_libraries(libraries, error)) return false;
    if (strpbrk(libraries, JSI_LOADER_SPECIALS))
        return jsi_fail(error, "LD_PRELOAD cannot hold the path %s. Install JSI where there is no space, : or $",
                        libraries);
    if (named[0] && !realpath(named, path)) return jsi_fail(error, JSI_CONFIG_VARIABLE ": cannot find %s: %m", named);
    jsi_config_read(&config, libraries, warn_once, &(bool){false});
    if (!config.store) jsi_say_for_job("warning: %s names no store, so no job will be measured", config.paths[0]);
    if (!jsi_set_preload(libraries, false, error) || !jsi_hand_on(JSI_SITE_VARIABLE, "1") ||
        (named[0] && !jsi_hand_on(JSI_CONFIG_VARIABLE, path)))
        return false;
    for (size_t i = 0; i < JSI_COUNT(names); i++)
        if (jsi_variable(names[i])[0]) fprintf(out, "%s=%s\n", names[i], jsi_variable(names[i]));
    return true;
}
