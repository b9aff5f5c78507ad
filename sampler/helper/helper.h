/* The helper thread. It closes epochs, opens windows, unwinds, compresses and delivers, and never calls MPI. */
#pragma once

#include "sampler/helper/attributes.h"
#include "sampler/output/file_thread.h"

typedef struct {
    /* Set before it starts. */
    bool serial;
    jsi_file_thread *files;
    char trigger[1024], mpi[128];
    jsi_buffer attributes;

    /* Set by the program's threads to end it. */
    bool discard;
    uint64_t verdict; /* the ending and its code, claimed together */
    uint64_t deadline_ns;
    char failed_call[64], error[512]; /* of a fatal MPI error; written before the verdict */

    /* Futexes, set by the helper. */
    uint32_t ready, done;
} jsi_assignment;

void *jsi_helper_run(void *assignment);

/* Safe in a signal handler. Only the first call counts. */
void jsi_helper_ask_to_end(jsi_assignment *assignment, jsi_ending ending, uint32_t code, uint64_t deadline_ns);
