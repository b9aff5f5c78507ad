/* What --memory sampled, by the line of the program that asked for it. */
#pragma once

#include "aggregate/result.h"

/* Adds `sites` and the totals over them to `result`. */
void jsi_add_allocations(jsi_job *job, json_t *result);
