/* What the recorder and the reports agree on about a library, from its file's name. */
#pragma once

#include <stdbool.h>

/* MPI itself, or one of its transports: code that a program reaches only through an MPI call. */
bool jsi_is_inside_mpi(const char *file);

/* Whether it holds JSI's wrappers for some ABI. */
bool jsi_is_wrappers(const char *file);
