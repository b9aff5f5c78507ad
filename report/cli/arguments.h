/* Reads a command line against tables of options, for jsireport and jsiread. */
#pragma once

#include "report/command.h"

/* The entries up to the first without a flag, and where their values go. */
typedef struct {
    const jsi_report_option *options;
    size_t most;
    jsi_value *values;
} jsi_option_list;

typedef JSI_ARRAY(const char *) jsi_operands;

/* Takes `--flag=VALUE`, `--flag VALUE` and `-o VALUE` anywhere before a `--`. The caller frees `operands->items`. */
bool jsi_read_arguments(char *const *arguments, const jsi_option_list *lists, size_t list_count, jsi_operands *operands,
                        jsi_error *error);

/* Fails with the option's name, the value, the reason and a correct example. */
bool jsi_refuse_value(const jsi_report_option *option, const char *text, const char *reason, jsi_error *error);

void jsi_print_options(FILE *out, const jsi_report_option *options, size_t most);

/* The options that choose a part of a run, which both programs have. */
enum { JSI_SCOPE_RANKS, JSI_SCOPE_FROM, JSI_SCOPE_UNTIL, JSI_SCOPE_BINARIES, JSI_SCOPE_OPTIONS };
extern const jsi_report_option jsi_scope_options[JSI_SCOPE_OPTIONS];

/* The caller frees the scope's ranks. */
bool jsi_read_scope(const jsi_value values[JSI_SCOPE_OPTIONS], jsi_scope *scope, jsi_error *error);

/* Whether --help or --version stands before any `--`. */
bool jsi_asks_for_help(char *const *arguments);
bool jsi_asks_for_version(char *const *arguments);
