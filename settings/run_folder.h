/* A run's folder. No message is needed to agree on it: all ranks derive its name from the launcher's name for the job.
 */
#pragma once

#include "base/basics.h"

#include <limits.h>

/* `out` as it is from the present working directory, which the program may leave. */
bool jsi_absolute_folder(const char *out, char path[PATH_MAX]);

/* A folder under `out`. False if the launcher names no job, and ranks on other hosts will not get the same one. Unless
 * `serial`, it is for the thread that is about to return from MPI_Init. */
bool jsi_run_folder(const char *out, uint32_t rank_count, bool serial, char path[PATH_MAX]);

/* Like mkdir -p. */
bool jsi_make_folders(const char *path);

/* A run whose name is taken gets the next generation: PATH, PATH.2, PATH.3 and so on. */
void jsi_generation_folder(const char *path, unsigned generation, char into[PATH_MAX]);

/* Removes a provisional run, in all its generations. It touches only the kinds of file that the recorder writes. */
void jsi_remove_serial_run(const char *path);
