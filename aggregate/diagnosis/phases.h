/* An edge that belongs to one phase of the program may be slow on a rank for all of that phase, which the rank's own
 * past cannot show. The ranks that passed it too then say what is usual. */
#pragma once

#include "aggregate/diagnosis/usual.h"

/* A table for the first pass. */
jsi_table jsi_phases_table(void);

/* Returns the rank's computing on the edges that it added. */
double jsi_phases_add(jsi_table *phases, const jsi_history *history, const jsi_usual *usual);

/* Gives the edges on which the rank was clearly slower than the rest their usual time. */
void jsi_borrow_usual(const jsi_table *phases, const jsi_history *history, jsi_usual *usual);
