/* jsirun --check: what this machine allows, and how to get what is missing. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Fails only where JSI's own libraries cannot be found. It opens MPI and PAPI, so do not run a program afterwards. */
bool jsi_print_check(FILE *out, jsi_error *error);
