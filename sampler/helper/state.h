/* Follows whether the rank gets anywhere, and says where it stands. For the helper. A zeroed one is ready. */
#pragma once

#include "sampler/calls/tally.h"
#include "sampler/stacks/sampling.h"
#include "sampler/system/threads.h"

typedef struct {
    uint64_t called_at_ns;  /* when a call last ended, failed polls aside */
    uint64_t worked_at_ns;  /* when the process last computed or moved data */
    uint64_t looked_at_ns;  /* for work that no metric shows */
    double asleep_in_calls; /* the share of looks that found the main thread asleep in MPI */
    jsi_sleep sleep;        /* of the main thread, at the last look */
    /* Where another thread makes the calls. */
    uint64_t main_sleeps, main_worked_at_ns, main_stepped_at_ns;
    uint32_t main_working_epochs;
} jsi_progress;

/* Also adds the metrics that depend on which thread is in MPI. */
void jsi_progress_update(jsi_progress *progress, const jsi_tally *tally, jsi_threads *threads, jsi_epoch *epoch);

/* Fills in all but the state's time and ending. */
void jsi_progress_describe(jsi_progress *progress, const jsi_tally *tally, jsi_sampling *sampling, jsi_state *state);

/* How long the rank has been outside MPI. */
uint64_t jsi_computing_for_ns(const jsi_tally *tally, uint64_t now_ns);
