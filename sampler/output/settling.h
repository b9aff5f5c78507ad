/* Finds and makes the folder of a rank's run. The first rank of a host to get there does so, and where the folder is
 * the usual one, the others take its word and leave the file system alone. For the file thread. */
#pragma once

#include "format/chunk.h"

#include <limits.h>

typedef struct {
    /* The run goes to `wanted`, or to a later generation if that holds another run. A provisional run's folder is
     * `provisional` itself, which is not made again once it has been removed. A rank's run removes that folder. */
    char wanted[PATH_MAX], provisional[PATH_MAX];
    bool provisional_is_unmade; /* nothing has made it for this process, which will most likely start MPI at once */
    char host_place[16];        /* its number among several hosts of torchrun, or empty */
    jsi_chunk_header rank;

    /* Set by jsi_settle. */
    char folder[PATH_MAX], stem[PATH_MAX];
    bool took_anothers_word;
} jsi_destination;

static inline bool jsi_is_provisional(const jsi_destination *to) { return strcmp(to->wanted, to->provisional) == 0; }

bool jsi_settle(jsi_destination *to);
