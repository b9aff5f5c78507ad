/* Finds out, through the run's folder and with no message, whether every rank of the job asks for the same thing. */
#pragma once

#include "base/basics.h"

/* True on all ranks or on none. Waits a few seconds for ranks that do not turn up. Call it once. */
bool jsi_all_ranks_answer(const char *run_folder, uint32_t rank, uint32_t rank_count);

/* For rank 0, once it knows that all ranks have had their `true`. */
void jsi_end_handshake(void);
