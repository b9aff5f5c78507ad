/* Follows whether the rank gets anywhere, and says where it stands. For the helper. A zeroed one is ready. */
#pragma once

#include "sampler/calls/tally.h"
#include "sampler/stacks/sampling.h"

typedef struct {
    uint64_t called_at_ns; /* when a call last ended, failed polls aside */
    uint64_t worked_at_ns; /* when the process last computed or moved data */
} jsi_progress;

void jsi_progress_update(jsi_progress *progress, const jsi_tally *tally, const jsi_epoch *epoch);

/* Fills in all but the state's time and ending. */
void jsi_progress_describe(const jsi_progress *progress, const jsi_tally *tally, jsi_sampling *sampling,
                           jsi_state *state);

/* How long the rank has been outside MPI. */
uint64_t jsi_computing_for_ns(const jsi_tally *tally, uint64_t now_ns);
