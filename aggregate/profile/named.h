/* The regions that the program names, over all ranks. */
#pragma once

#include "aggregate/run/engine.h"

typedef struct {
    uint64_t key;
    const char *name;
    uint64_t ranks;
    double count, time_ns, mpi_ns;
    double most_work_ns; /* outside MPI, on the slowest rank */
    uint64_t slowest_rank;
    double imbalance_ns; /* that, less the mean of the ranks that enter the region */
} jsi_named_row;

typedef JSI_ARRAY(jsi_named_row) jsi_named_rows;

/* The longest first. They are added up once for a job. */
jsi_named_rows jsi_find_named_regions(const jsi_job *job);

/* The innermost region that holds most of a rank's samples in a function, in a span; or null. */
const char *jsi_region_of_samples(const jsi_job *job, uint32_t rank, jsi_span span, uint64_t function_key);

/* Lets it be found in the same reading as the next pass. */
void jsi_request_named_regions(const jsi_job *job);
