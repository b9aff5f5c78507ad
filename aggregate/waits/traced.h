/* The waits that the trace shows, the code that made others wait and, where the trace is whole, the critical path. */
#pragma once

#include "aggregate/waits/tables.h"

bool jsi_find_traced_waits(const jsi_job *job, const jsi_coverage *coverage, jsi_wait_tables *found, jsi_error *error);

/* The path under which a sample counts in a jsi_code_weight. */
uint64_t jsi_code_of_sample(jsi_stream *stream, const jsi_sample *sample);
