/* Whether a rank that always waits for its core takes turns with the job's other ranks, where /proc showed no rival.
 * In a container it shows none but the job's own. */
#pragma once

#include "aggregate/diagnosis/profile.h"
#include "aggregate/run/stream.h"

/* Notes where the rank may run. */
void jsi_place_rank(jsi_profile *profile, const struct jsi_examined *rank, jsi_stream *stream);

/* Needs the profiles of all ranks. Sets `has_hidden_rival` on those that had a core of their own, and counts them. */
uint32_t jsi_find_hidden_rivals(jsi_table *profiles);
