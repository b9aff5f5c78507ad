/* What a loadable module provides to join processes. There is one for each ABI, so that jsireport itself needs none. */
#pragma once

#include "base/basics.h"

typedef struct {
    bool (*join)(unsigned *process, unsigned *processes);
    void (*leave)(void);
    /* Fills `all` with each process' number. */
    void (*gather_sizes)(uint64_t mine, uint64_t *all);
    /* Joins the processes' bytes, whose sizes are `sizes`, in `all` on process `receiver`, or on JSI_EVERYONE. */
    void (*gather)(const uint8_t *mine, const uint64_t *sizes, uint8_t *all, int receiver);
} jsi_transport;

enum { JSI_EVERYONE = -1 };

#define JSI_TRANSPORT_SYMBOL "jsi_mpi_transport"
