/* Looks at what the loaded modules ask of gcc's OpenMP runtime. It needs little of the C library, and allocates
 * nothing. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The path of the first loaded module whose file name begins with `prefix`, or null. */
const char *jsi_loaded_module(const char *prefix);

/* A function of libgomp that some module uses and that `runtime`, from dlopen, cannot stand in for; or null. */
const char *jsi_unmet_import(void *runtime);
const char *jsi_unmet_import_of(const struct dl_phdr_info *module, void *runtime);

/* Whether the executable itself uses dlopen. */
bool jsi_program_loads_libraries(void);
