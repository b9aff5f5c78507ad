/* Who waits for whom, where, and because of which code; and the critical path. docs/waits.md gives the method. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_waits(jsi_job *job, jsi_extent extent, jsi_error *error);
