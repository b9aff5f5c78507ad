/* Who sends what to whom, and what each call site costs. All from the summaries, so for every rank and the whole run.
 */
#pragma once

#include "aggregate/result.h"

json_t *jsi_comm(jsi_job *job, jsi_extent extent);
