/* Whether the job runs or hangs at the end of the data, and whom it waits for. */
#pragma once

#include "aggregate/hang/suspects.h"

/* A job is hung once no rank has finished a call, computed or moved data for this long. */
#define JSI_HANG_NS (10 * JSI_S)

typedef enum { JSI_RUNNING, JSI_HUNG, JSI_STALLED, JSI_FINISHED, JSI_CUT_SHORT } jsi_job_state;

typedef struct {
    jsi_job_state state;
    jsi_states ranks;
    /* The rest is for a hung job. */
    uint64_t still_since_ns;
    jsi_suspects blame;
    jsi_rank_set waiting; /* the other ranks that are in a call */
} jsi_snapshot;

jsi_snapshot jsi_take_snapshot(const jsi_job *job);
