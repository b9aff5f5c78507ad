/* Finds a communicator all of whose ranks wait in collectives, but not in the same one. */
#pragma once

#include "aggregate/hang/suspects.h"

/* False where there is none. The suspects are the ranks that left the order which their calls had so far. */
bool jsi_find_mismatch(const jsi_job *job, const jsi_states *states, jsi_suspects *found);
