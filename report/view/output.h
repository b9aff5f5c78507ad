/* The files that commands write. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Opens a file to be replaced. Null, with the reason, if that fails or the file is part of a measurement. */
FILE *jsi_open_output(const char *path, jsi_error *error);

/* False if any write has failed. */
bool jsi_close_output(FILE *out, const char *path, jsi_error *error);
