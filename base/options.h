/* Reads a command line with getopt_long, after putting each flag into the spelling of its table: case, `_` for `-`, and
 * one hyphen or an editor's dash for two make no difference. A flag is never abbreviated. Not for several threads. */
#pragma once

#include "base/basics.h"

#include <getopt.h>

/* Set the first two. A table ends in a row of zeros, and each row's `val` is 0 or more. */
typedef struct {
    char *const *words; /* those not yet read, ending in null */
    const struct option *options;
    /* Of the last option. */
    const char *typed, *value; /* the value is null where none was given */
    char name[64];             /* as typed, without dashes or value */
} jsi_command_line;

/* After `--` and at an operand, `words` begins with the first word that is no option. */
enum { JSI_AT_OPERAND = -1, JSI_AFTER_OPTIONS = -2, JSI_UNKNOWN_OPTION = -3 };

/* The next option's `val`, or one of those. */
int jsi_next_option(jsi_command_line *line);

/* The name of the option that an unknown one was most likely meant to be, or null. */
const char *jsi_nearest_option(const jsi_command_line *line);
