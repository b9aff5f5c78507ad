/* Adds up epochs. */
#pragma once

#include "base/map.h"
#include "format/records.h"

/* A zeroed one is empty. */
typedef struct {
    jsi_epoch epoch;
    jsi_map positions; /* of its edges, from 1 */
} jsi_epoch_sum;

static inline bool jsi_epoch_sum_is_empty(const jsi_epoch_sum *sum) { return sum->epoch.end_ns == 0; }

/* Extends the sum by a later epoch. False when memory is short, and then some edges are missing. */
bool jsi_epoch_sum_add(jsi_epoch_sum *sum, const jsi_epoch *later);
void jsi_epoch_sum_clear(jsi_epoch_sum *sum);
void jsi_epoch_sum_free(jsi_epoch_sum *sum);

/* Where a second thread makes the calls, those say nothing of the work. This gives the epoch as the main thread saw it:
 * one edge, whose passes are its turns at work and whose calls are its sleeps. False for any other epoch. */
bool jsi_epoch_of_main_thread(const jsi_epoch *epoch, jsi_edge_sum *step, jsi_epoch *view);
