/* The preloaded library. It is in every process that the program starts, so it links only the C library, exports only
 * what it wraps, and opens the recorder and the wrappers when they turn out to be needed. */
#pragma once

#include "pmpi/wrapping.h"
#include "sampler/recorder.h"

/* Opens libjsi-NAME.so from this library's folder. Null, after a warning, if that fails. */
void *jsi_open_sibling(const char *name);

/* Opens the recorder if it is not open yet. Null if it cannot be. */
const jsi_recorder_entries *jsi_open_recorder(void);

/* Keeps a library of the tool, by the name under which it was loaded, from calling the program's functions. */
void jsi_bind_past_program(const char *library);

/* Has the MPI library's Fortran bindings call these wrappers where they would call PMPI. */
void jsi_redirect_fortran(const jsi_wrapping *wrappings);
