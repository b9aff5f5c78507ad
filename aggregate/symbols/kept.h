/* Reads the symbols that a job kept beside its run. */
#pragma once

#include "base/basics.h"

/* The original file with zeros for what was not kept, or null where there is no sound copy. The caller frees it. */
char *jsi_read_kept_symbols(const char *run, const char *path, const char *build_id, size_t *size_bytes);
