/* Times a fixed piece of work on the program's core, which shows a core that has slowed down. */
#pragma once

#include "format/records.h"

/* On a thread of the program. Takes about 2 µs. */
void jsi_probe_run(void);

/* The same work, for a caller that keeps its own results. */
JSI_EXPORT uint64_t jsi_probe_ticks(void);

/* For the helper: moves the results so far into the epoch. */
void jsi_probe_collect(jsi_epoch *epoch);
