#include "sampler/helper/site.h"

#include "sampler/core/process.h"
#include "settings/config.h"

#include <errno.h>

static void drop_wrong_options(jsi_given given[JSI_OPTION_COUNT]) {
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
        jsi_given alone[JSI_OPTION_COUNT] = {0};
        jsi_settings settings;
        alone[i] = given[i];
        if (!given[i].text) continue;
        if (jsi_settings_parse(alone, &settings, NULL))
            jsi_settings_free(&settings);
        else
            given[i] = (jsi_given){0};
    }
}

bool jsi_take_site_settings(jsi_given given[JSI_OPTION_COUNT]) {
    static jsi_config config; /* the options point into it */
    char path[PATH_MAX];
    jsi_print_own_path(path, sizeof path, "");
    jsi_config_read(&config, path, NULL, NULL);
    drop_wrong_options(given);
    /* A file's `out` is for jsirun, but the job's own variable beats the store. */
    jsi_self.is_in_store = !given[JSI_OPTION_OUT].text;
    jsi_self.min_length_ns = config.min_length_ns;
    if (jsi_self.is_in_store) given[JSI_OPTION_OUT] = (jsi_given){config.store, "store"};
    jsi_given_from_config(&config, false, given);
    path[JSI_MAX(readlink("/proc/self/exe", path, sizeof path - 1), 0)] = '\0';
    return !config.disabled && (config.store || !jsi_self.is_in_store) &&
           !jsi_config_excludes(&config, program_invocation_short_name, path);
}
