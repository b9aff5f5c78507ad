/* Whom a hung job waits for, from the graph of who waits for whom. */
#pragma once

#include "aggregate/hang/snapshot.h"

/* Sets `suspects`, `suspicion` and `origins`. */
void jsi_find_suspects(const jsi_job *job, jsi_snapshot *snapshot);
