/* A number that all ranks of a job derive, without talking to each other, from what the launcher calls the job. */
#pragma once

#include "base/basics.h"

/* 0 if the launcher names no job. `mpi_has_started` is for the thread that is about to return from MPI_Init. */
uint64_t jsi_job_key(bool mpi_has_started);

/* A number that no other process has, on any host. */
uint64_t jsi_process_key(int process);
