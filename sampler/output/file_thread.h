/* The thread through which a rank touches the output's file system, so that a stall there holds up neither the program
 * nor the helper. It settles on the run's folder, and then sleeps unless its rank is to write for the host. */
#pragma once

#include "sampler/output/keeper.h"
#include "sampler/output/settling.h"

#include <limits.h>
#include <sys/un.h>

typedef enum { JSI_FOLDER_UNSETTLED, JSI_FOLDER_OPEN, JSI_FOLDER_GONE } jsi_folder_state;

/* Fill in the first two and zero the rest. It must stay where it is, since the thread may be stuck for any time. */
typedef struct {
    jsi_destination to;         /* its folder is valid once the state is JSI_FOLDER_OPEN */
    char report_list[PATH_MAX]; /* JSI_REPORT_VARIABLE, or empty */

    /* Set by the thread. All of 32 bits are futexes. */
    uint32_t state, ready, done;
    bool has_own_files, is_writing;

    /* From the helper. */
    uint32_t requests;
    struct sockaddr_un address;
    uint64_t check_at_ns;
    jsi_keeper keeper;
} jsi_file_thread;

/* On a thread of the program, since starting one allocates. */
bool jsi_file_thread_start(jsi_file_thread *thread);

/* The rest is for the helper. This one returns at once. */
void jsi_file_thread_settle(jsi_file_thread *thread);

/* Makes the thread the host's writer, unless another has the address. */
void jsi_file_thread_listen(jsi_file_thread *thread, const struct sockaddr_un *address);

/* A writer gives the other ranks a moment to finish too, and then leaves the rest to one of them. With `discard` the
 * provisional run is removed. The deadline is on the steady clock. */
void jsi_file_thread_stop(jsi_file_thread *thread, bool discard, uint64_t deadline_ns);
