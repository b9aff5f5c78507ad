/* A library between a tool and MPI that times MPI's own start and end, so that what is left is the tool's. */
#pragma once

#include "base/clock.h"

typedef struct {
    uint64_t wall_ns, cpu_ns;
} jsi_stopwatch;

static inline jsi_stopwatch jsi_stopwatch_now(void) {
    return (jsi_stopwatch){jsi_now_ns(), jsi_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
}

static inline void jsi_stopwatch_add_since(jsi_stopwatch *sum, jsi_stopwatch began) {
    jsi_stopwatch now = jsi_stopwatch_now();
    sum->wall_ns += now.wall_ns - began.wall_ns;
    sum->cpu_ns += now.cpu_ns - began.cpu_ns;
}

JSI_EXPORT jsi_stopwatch jsi_time_inside_mpi(void);
