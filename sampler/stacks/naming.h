/* Gives a copied stack, and its thread, the numbers that records have for them. */
#pragma once

#include "format/records.h"
#include "sampler/stacks/source.h"

/* A thread that calls MPI has the same number in samples as in events. Others get their id above those. */
uint32_t jsi_thread_number(pid_t id);

/* Returns the path, and adds to the sample's flags. `id` is 0 where the stack is no sample. */
uint32_t jsi_name_stack(const jsi_raw_sample *raw, pid_t id, jsi_sample *sample);
