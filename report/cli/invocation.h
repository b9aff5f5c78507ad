/* jsireport's command line: what it means, and the help on it. */
#pragma once

#include "report/cli/arguments.h"

typedef struct {
    const jsi_command *command;
    jsi_operands measurements;
    jsi_scope scope;
    jsi_query query; /* without its jobs */
    const char *csv_list;
    unsigned threads;
    bool mpi;
} jsi_invocation;

/* Null for a name that is no command. */
const jsi_command *jsi_find_command(const char *name);

/* `arguments` start after the program's name. Free the invocation whether or not it succeeds. */
bool jsi_read_invocation(char *const *arguments, jsi_invocation *invocation, jsi_error *error);
void jsi_invocation_free(jsi_invocation *invocation);

/* On one command, or with null on all. */
void jsi_print_help(FILE *out, const jsi_command *command);
