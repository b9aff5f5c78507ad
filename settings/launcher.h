/* What the launcher and jsirun have left in the environment. No message is needed to agree on a run's folder: all
 * ranks derive its name from the launcher's name for the job. */
#pragma once

#include "base/basics.h"

#include <limits.h>

/* From jsirun to the job. */
#define JSI_ROOT_VARIABLE "JSI_INTERNAL_ROOT"       /* the process that jsirun became */
#define JSI_SERIAL_VARIABLE "JSI_INTERNAL_SERIAL"   /* its folder, which goes if anything calls MPI_Init */
#define JSI_EVENTS_VARIABLE "JSI_INTERNAL_EVENTS"   /* --events, looked up */
#define JSI_TRIGGER_VARIABLE "JSI_INTERNAL_TRIGGER" /* --trigger, looked up */
/* From the user. It beats the launcher's name for the job. */
#define JSI_JOB_VARIABLE "JSI_JOB_NAME"

/* Empty where it is not set. */
const char *jsi_variable(const char *name);

/* Rank 0 of 1 where there is no launcher. */
void jsi_launcher_rank(uint32_t *rank, uint32_t *rank_count);

/* As for JSI_KEY_LAUNCHER, or null. */
const char *jsi_launcher_name(void);

/* A line on stderr, from the launcher's first rank only. */
__attribute__((format(printf, 1, 2))) void jsi_say_for_job(const char *format, ...);

/* A folder under `out`. False if the launcher names no job, and ranks on other hosts will not get the same one. Unless
 * `serial`, it is for the thread that is about to return from MPI_Init. */
bool jsi_run_folder(const char *out, uint32_t rank_count, bool serial, char path[PATH_MAX]);

/* Both are 0 for a process that cannot be seen. */
int jsi_parent_of(int process);
uint64_t jsi_start_time_of(int process);

/* Text that stays the same for this process across exec, and that no other process has. */
void jsi_process_identity(char *into, size_t size);

/* Like mkdir -p. */
bool jsi_make_folders(const char *path);

/* A run whose name is taken gets the next generation: PATH, PATH.2, PATH.3 and so on. */
void jsi_generation_folder(const char *path, unsigned generation, char into[PATH_MAX]);

/* Removes a provisional run, in all its generations. It touches only the kinds of file that the recorder writes. */
void jsi_remove_serial_run(const char *path);
