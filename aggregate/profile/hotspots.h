/* The whole job's time by function and source line. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_hotspots(jsi_job *job);
