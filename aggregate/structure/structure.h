/* The loops and branches in the traced calls, with ranks that have the same tree taken together. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_structure(jsi_job *job);
