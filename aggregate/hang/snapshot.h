/* Whether the job runs, is stalled or hangs at the end of the data, and whom it waits for. */
#pragma once

#include "aggregate/hang/unentered.h"

/* A job stands still once no rank has finished a call for this long. */
#define JSI_HANG_NS (10 * JSI_S)

typedef enum { JSI_RUNNING, JSI_HUNG, JSI_STALLED, JSI_FINISHED, JSI_CUT_SHORT } jsi_job_state;

typedef struct {
    jsi_job_state state;
    jsi_states ranks;
    /* The rest is for one that is hung or stalled. */
    uint64_t still_since_ns;
    jsi_suspects blame;
    jsi_unentered_list unentered;
    jsi_rank_set waiting; /* the other ranks that are in a call */
} jsi_snapshot;

static inline bool jsi_stands_still(jsi_job_state state) { return state == JSI_HUNG || state == JSI_STALLED; }

jsi_snapshot jsi_take_snapshot(const jsi_job *job);

/* Whether some rank has not ended, and data are still arriving. */
bool jsi_is_running(const jsi_job *job);
