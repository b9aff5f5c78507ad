/* Which ranks slowed the job, when, in which code, why, and what it cost. docs/diagnosis.md gives the method. */
#pragma once

#include "aggregate/result.h"

json_t *jsi_anomalies(jsi_job *job);
