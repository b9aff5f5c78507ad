/* What got slower or faster from one run to another. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_diff(jsi_job *before, jsi_job *after);
