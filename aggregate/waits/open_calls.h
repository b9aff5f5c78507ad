/* The waits in calls that never returned, which neither the trace nor the summaries' edges hold. */
#pragma once

#include "aggregate/waits/tables.h"

void jsi_add_open_waits(const jsi_job *job, jsi_wait_tables *found);
