/* The settings files: the site's, and then the user's. docs/site.md has their form. */
#pragma once

#include "settings/settings.h"

#define JSI_CONFIG_VARIABLE "JSI_CONFIG"
#define JSI_DISABLE_VARIABLE "JSI_DISABLE"

enum { JSI_MAX_CONFIG_BYTES = 16 << 10, JSI_CONFIG_FILES = 2 };

typedef struct {
    jsi_given options[JSI_OPTION_COUNT];
    /* For jobs that are measured without jsirun. */
    const char *store, *exclude[256];
    size_t exclude_count;
    uint64_t min_length_ns;
    bool disabled;

    char paths[JSI_CONFIG_FILES][PATH_MAX], texts[JSI_CONFIG_FILES][JSI_MAX_CONFIG_BYTES];
} jsi_config;

/* Is told of each line that is left out, or of a whole file. */
typedef void jsi_config_complaint(const char *text, void *context);

/* `libraries` is the installation's folder of them. `complain` may be null. */
void jsi_config_read(jsi_config *config, const char *libraries, jsi_config_complaint *complain, void *context);

/* Fills the entries that have no text yet. */
void jsi_given_from_config(const jsi_config *config, bool under_jsirun, jsi_given given[JSI_OPTION_COUNT]);

/* Whether a pattern fits the program's name, or if it has a slash, its path. */
bool jsi_config_excludes(const jsi_config *config, const char *name, const char *path);
