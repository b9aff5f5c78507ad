/* Devices whose clock was held down, from their readings alone. */
#pragma once

#include "aggregate/diagnosis/finding.h"

/* Blames on them the findings that they explain, which must have their causes and costs. The others become findings of
 * their own, with a cost that is only a bound. Returns how many were left out. */
size_t jsi_blame_slow_clocks(const jsi_job *job, jsi_findings *findings);
