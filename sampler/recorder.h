/* Starts and ends the measurement of a process. Nothing here can fail in a way that the program notices. */
#pragma once

#include "sampler/calls/wrappers.h"

#include <signal.h>

/* Makes this process a rank, from now on. One that is a rank already only has MPI's calls counted too. */
JSI_EXPORT void jsi_record_rank(uint32_t rank, uint32_t rank_count, const char *mpi, const jsi_wrappers *wrappers);

/* Writes all that is left, waiting a few seconds at most. Only the first call counts. */
JSI_EXPORT void jsi_stop_recording(jsi_ending ending, uint32_t code);

JSI_EXPORT bool jsi_is_recording(void);

/* The same as stopping, for an error with which MPI is about to end the job. `function` is null where MPI names none.
 */
JSI_EXPORT void jsi_record_mpi_error(const char *function, const char *text);

/* How the rank has ended if the process exits from now on. */
JSI_EXPORT void jsi_record_exit_means(jsi_ending ending);

/* Discards the provisional recording of this process, if there is one. */
JSI_EXPORT void jsi_withdraw_serial(void);

/* For the preloaded library, which finds this under the name JSI_RECORDER_SYMBOL. */
typedef struct {
    /* Records this process as a serial program, until it or a descendant turns out to use MPI. */
    void (*record_serial)(bool folder_is_unmade);
    /* Records it as the rank that torchrun, or a launcher like it, says that it is. False if it is left out. */
    bool (*record_worker)(void);
    void (*withdraw_serial)(void);
    void (*exit)(int status);
    /* Ends the recording and its threads, for a reason that the report will give. False if there was none. */
    bool (*give_way)(const char *reason);
    int (*sigaction)(__typeof__(sigaction) *next, int number, const struct sigaction *action,
                     struct sigaction *previous);
    /* Where, in the calling thread's storage, a Fortran binding's or another tool's entry leaves its return address. */
    uintptr_t *(*hidden_caller)(void);
    /* Inside dlopen, for the modules from a place in the loader's list on. */
    void (*modules_were_loaded)(size_t first_new);
    void (*enter_region)(const char *name);
    void (*leave_region)(const char *name);
} jsi_recorder_entries;

#define JSI_RECORDER_SYMBOL "jsi_recorder"
