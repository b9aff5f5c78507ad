/* The record of --critical-path. docs/format.md gives its bytes. */
#pragma once

#include "base/bytes.h"

/* The kinds of time by which a path is measured. Each has a longest path of its own. */
typedef enum {
    JSI_OUTSIDE_MPI,
    JSI_USEFUL,         /* outside MPI and the OpenMP runtime */
    JSI_OUTSIDE_OPENMP, /* MPI included */
    JSI_MEASURES
} jsi_measure;

/* From about this size a send may wait for its receiver, and the path then leads from the receiver to the sender. */
enum { JSI_RENDEZVOUS_BYTES = 4000 };

/* One rank's clock. All metrics count from the start of the job, and leave out the time that measuring was stopped. */
typedef struct {
    uint64_t time_ns;
    uint64_t path_ns[JSI_MEASURES]; /* on the longest path that ends on this rank */
    uint64_t own_ns[JSI_MEASURES];  /* on the longest that stays within it */
    uint64_t followed;              /* messages and collectives whose clock it has taken */
    uint64_t missed;                /* those whose clock has not come */
} jsi_path_clock;

void jsi_write_path_clock(jsi_buffer *out, const jsi_path_clock *clock);
void jsi_read_path_clock(jsi_cursor *in, jsi_path_clock *clock);
