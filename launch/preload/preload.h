/* The preloaded library. It is in every process that the program starts, so it links only the C library, exports only
 * what it wraps, and opens the recorder and the wrappers when they turn out to be needed. */
#pragma once

#include "pmpi/wrapping.h"
#include "sampler/recorder.h"

/* Opens libjsi-NAME.so from this library's folder. Null, after a warning, if that fails. */
void *jsi_open_sibling(const char *name);

/* Opens the recorder if it is not open yet. Null if it cannot be. Several threads may do so at once. */
const jsi_recorder_entries *jsi_open_recorder(void);

/* Has the Fortran bindings of `mpi`, one of JSI_KNOWN_MPIS, call these wrappers where they would call PMPI. */
void jsi_redirect_fortran(const char *mpi, const jsi_wrapping *wrappings);

/* Whether a definition is in the Fortran bindings of any MPI. */
bool jsi_is_fortran_binding(const void *definition);

/* Null if there is none. */
void *jsi_wrapper_named(const jsi_wrapping *wrappings, const char *name);
