/* Reads jsirun's command line and variables, with MSToolkit's spellings of both. */
#pragma once

#include "settings/settings.h"

#include <stdio.h>

typedef enum { JSI_RUN, JSI_SHOW_HELP, JSI_SHOW_VERSION, JSI_CHECK, JSI_SHOW_SITE } jsi_action;

typedef struct {
    jsi_action action;
    jsi_given given[JSI_OPTION_COUNT]; /* points into the arguments, the environment and `texts` */
    char texts[JSI_OPTION_COUNT][64];
    char *const *program;
} jsi_arguments;

/* `words` are the arguments after jsirun's own name, ending in null. */
bool jsi_arguments_parse(char **words, jsi_arguments *arguments, jsi_error *error);

/* Prints a hint for each JSI_SAMPLE_ variable that is no option's. */
void jsi_warn_of_unknown_variables(FILE *out);

void jsi_print_help(FILE *out);
