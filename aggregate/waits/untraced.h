/* Estimates the whole run's waits and critical path from the summaries, corrected by what the windows show.
 * docs/waits.md gives the method. */
#pragma once

#include "aggregate/waits/tables.h"

/* For the ranks in scope, scales the traced waits to the whole run and adds those that no trace shows. Fills the path.
 */
void jsi_estimate_waits(const jsi_job *job, jsi_wait_tables *found);
