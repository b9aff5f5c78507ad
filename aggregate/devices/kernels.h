#pragma once

#include "aggregate/result.h"

/* Kernels, transfers, the devices' idle time and the host's waiting, from the sums of every rank. */
json_t *jsi_kernels(jsi_job *job, jsi_extent extent);
