/* jsirun's side of the settings files and of a whole site. */
#pragma once

#include "launch/arguments.h"

/* Completes the options from the files. The job's first rank warns of the first wrong line. */
bool jsi_add_config(jsi_arguments *arguments, jsi_error *error);

/* Prints the variables with which every MPI job is measured. */
bool jsi_print_site_variables(FILE *out, jsi_error *error);
