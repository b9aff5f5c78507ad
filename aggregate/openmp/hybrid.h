/* The POP model's factors for threads: those of the whole job, and their split between MPI and OpenMP. */
#pragma once

#include "aggregate/result.h"

/* Takes over an efficiency result that treats ranks as single threads, and returns it, or one that counts their OpenMP
 * threads where the run recorded any. */
json_t *jsi_with_threads(jsi_job *job, json_t *of_ranks);
