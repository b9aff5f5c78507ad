/* The part of `comm` that judges call sites. */
#pragma once

#include "aggregate/account/sites.h"
#include "aggregate/result.h"

/* Sets `mpi_share`, `sites`, `volumes` and `advice`. `wall_ns` is summed over the `ranks` that were read. */
void jsi_describe_sites(json_t *result, const jsi_job *job, jsi_table *sites, double ranks, double wall_ns);
