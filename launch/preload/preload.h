/* The preloaded library. It is in every process that the program starts, so it links only the C library, exports no MPI
 * name, and opens the recorder and the wrappers when they turn out to be needed. docs/recorder.md tells how it gets in.
 *
 *   scan.c    notices an MPI as it is loaded, and has hooks.c put a stub in front of each of its functions
 *   route.c   decides, at a stub's first call, where it leads
 *   loader.c  opens JSI's other libraries
 *   process.c follows the life of the process
 *   regions.c passes on the regions that the program names */
#pragma once

#include "sampler/recorder.h"

const char *jsi_own_folder(void);

/* Opens libjsi-NAME.so from that folder. Null, after a warning, if that fails. */
void *jsi_open_sibling(const char *name);

/* Opens the recorder if it is not open yet. Null if it cannot be. Several threads may do so at once. */
const jsi_recorder_entries *jsi_open_recorder(void);

/* The same, but it opens nothing. */
const jsi_recorder_entries *jsi_loaded_recorder(void);

/* Keeps the library of ours that holds `address` from calling the program's functions for the C library's. */
void jsi_bind_past_program(const void *address);

/* Around all use of the loader. A fork waits, since the child would inherit the loader's list locked. */
bool jsi_enter_loader(void);
void jsi_leave_loader(bool entered);
void jsi_guard_forks(void);
