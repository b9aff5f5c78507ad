/* What the launcher and jsirun have left in the environment. */
#pragma once

#include "base/basics.h"

#include <limits.h>

/* From jsirun to the job. */
#define JSI_ROOT_VARIABLE "JSI_INTERNAL_ROOT"       /* the process that jsirun became */
#define JSI_SERIAL_VARIABLE "JSI_INTERNAL_SERIAL"   /* its folder, which goes if anything calls MPI_Init */
#define JSI_REPORT_VARIABLE "JSI_INTERNAL_REPORT"   /* for --report: a folder for links to the runs */
#define JSI_EVENTS_VARIABLE "JSI_INTERNAL_EVENTS"   /* --events, looked up */
#define JSI_TRIGGER_VARIABLE "JSI_INTERNAL_TRIGGER" /* --trigger, looked up */
/* From `jsirun --site-env`. jsirun itself empties it. */
#define JSI_SITE_VARIABLE "JSI_SITE"
/* From a worker of torchrun to its children, which are no ranks. */
#define JSI_WORKER_VARIABLE "JSI_INTERNAL_WORKER"
/* From the user. It beats the launcher's name for the job. */
#define JSI_JOB_VARIABLE "JSI_JOB_NAME"

/* Empty where it is not set. */
const char *jsi_variable(const char *name);

/* Whether RANK and WORLD_SIZE are the innermost launcher's, as under torchrun. */
bool jsi_has_torch_rank(void);

/* Rank 0 of 1 where there is no launcher. */
void jsi_launcher_rank(uint32_t *rank, uint32_t *rank_count);

/* As for JSI_KEY_LAUNCHER, or null. */
const char *jsi_launcher_name(void);

/* False only where the launcher says that another rank is its host's first. */
bool jsi_is_first_on_host(void);

/* Empty outside a scheduler's job. */
const char *jsi_scheduler_job(void);
const char *jsi_scheduler_partition(void);

/* Whether a variable says 1, on, yes or true. */
bool jsi_is_switched_on(const char *variable);

/* A line on stderr, from the launcher's first rank only. */
__attribute__((format(printf, 1, 2))) void jsi_say_for_job(const char *format, ...);

/* Both are 0 for a process that cannot be seen. */
int jsi_parent_of(int process);
uint64_t jsi_start_time_of(int process);

/* Text that stays the same for this process across exec, and that no other process has. */
void jsi_process_identity(char *into, size_t size);
