/* Where each rank stands at the end of the data, whether the job hangs, and whom it waits for. It covers all ranks,
 * whatever the scope, and reads only their last chunks. */
#pragma once

#include "aggregate/run/job.h"

/* A job is hung once no rank has finished a call, computed or moved data for this long. */
#define JSI_HANG_NS (10 * JSI_S)

typedef enum { JSI_RUNNING, JSI_HUNG, JSI_FINISHED, JSI_CUT_SHORT } jsi_job_state;

typedef struct {
    uint32_t rank;
    bool known;                  /* whether there is a state at all */
    bool live;                   /* it had not ended, or ended only as the whole job was killed */
    uint64_t site, path;         /* the keys for the state's ids */
    uint64_t error, failed_call; /* the keys of texts, or 0 unless MPI ended the job here */
    jsi_state state;
} jsi_rank_snapshot;

typedef enum { JSI_MISSING_FROM_COLLECTIVE, JSI_END_OF_CHAIN, JSI_IN_CYCLE } jsi_suspicion;

typedef struct {
    jsi_job_state state;
    jsi_table ranks; /* of jsi_rank_snapshot, in the order of the job's ranks */
    /* The rest is for a hung job. */
    uint64_t still_since_ns;
    jsi_rank_set suspects; /* these may be ranks without data */
    jsi_suspicion suspicion;
    jsi_rank_set origins; /* the suspects that are not merely waiting for another */
    jsi_rank_set waiting; /* the other ranks that are in a call */
} jsi_snapshot;

void jsi_take_snapshot(jsi_job *job, jsi_snapshot *snapshot);
void jsi_snapshot_free(jsi_snapshot *snapshot);

/* Null for a rank without data. */
const jsi_rank_snapshot *jsi_snapshot_of(const jsi_job *job, const jsi_snapshot *snapshot, uint32_t rank);

/* The key of the path at which a rank stands: that of its call, or outside MPI, that of its stack. JSI_PATH_WHOLE
 * where it is not known. */
uint64_t jsi_snapshot_path(const jsi_job *job, const jsi_rank_snapshot *rank);

static inline bool jsi_is_waiting(const jsi_rank_snapshot *rank) { return rank->live && rank->state.in_call; }
