/* A library between a tool and MPI that times MPI's own start and end, so that what is left is the tool's. */
#pragma once

#include "base/clock.h"

typedef struct {
    uint64_t wall_ns, cpu_ns;
} jsi_lap;

static inline jsi_lap jsi_lap_now(void) { return (jsi_lap){jsi_now_ns(), jsi_clock_ns(CLOCK_PROCESS_CPUTIME_ID)}; }

static inline void jsi_lap_add_since(jsi_lap *sum, jsi_lap began) {
    jsi_lap now = jsi_lap_now();
    sum->wall_ns += now.wall_ns - began.wall_ns;
    sum->cpu_ns += now.cpu_ns - began.cpu_ns;
}

JSI_EXPORT jsi_lap jsi_time_inside_mpi(void);
