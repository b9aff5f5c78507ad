/* What the ranks did with files, through POSIX, stdio and MPI-IO. */
#pragma once

#include "aggregate/run/engine.h"

typedef struct {
    const char *path;  /* null where there is no such file */
    const char *mount; /* null where it is not known */
    jsi_rank_set ranks;
    jsi_file_sums sums;
    double time_ns;
} jsi_file;

typedef struct {
    bool recorded;
    double time_ns, share; /* summed over ranks, and of their wall time */
    JSI_ARRAY(jsi_file) files;
} jsi_io;

const jsi_io *jsi_find_io(const jsi_job *job);

/* The one that took most of a rank's time in a span. */
jsi_file jsi_busiest_file(const jsi_job *job, uint32_t rank, jsi_span span);

/* Lets it be found in the same reading as the next pass. */
void jsi_request_io(const jsi_job *job);
