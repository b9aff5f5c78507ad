/* What each rank is doing now, or was doing at the end, with ranks grouped by where they stand. */
#pragma once

#include "aggregate/hang/snapshot.h"
#include "aggregate/symbols/symbols.h"

typedef enum {
    JSI_ACTIVITY_UNKNOWN,
    JSI_ACTIVITY_ENDED,
    JSI_ACTIVITY_GONE,
    JSI_ACTIVITY_NOT_MEASURED,
    JSI_ACTIVITY_IN_MPI,
    JSI_ACTIVITY_ASLEEP,
    JSI_ACTIVITY_COMPUTING,
} jsi_activity;

/* Where a rank stands, or a group of ranks. */
typedef struct {
    jsi_activity activity;
    const char *in_call, *after_call;
    const jsi_frame *frame;
    jsi_awaited awaited; /* the first, or for a group what all have in common */
    double for_ns;
    jsi_ending ended;
} jsi_position;

typedef struct {
    uint32_t rank;
    const char *host;
    jsi_position position;
    double seen_ns;
    bool has_code;
    int32_t code;
    const char *error;
    JSI_ARRAY(int32_t) peers;
} jsi_rank_status;

typedef struct {
    uint64_t key;
    jsi_rank_set ranks;
    jsi_position position;
} jsi_status_group;

typedef struct {
    jsi_job_state state;
    double time_ns, hung_since_ns;
    jsi_rank_set suspects, origins;
    jsi_suspicion suspicion;
    bool is_ahead;
    jsi_unentered_list unentered;
    JSI_ARRAY(jsi_rank_status) per_origin, per_rank;
    const jsi_rank_status *first_failure; /* the first to abort or to get a signal, or null */
    JSI_ARRAY(jsi_status_group) groups;
} jsi_status;

const jsi_status *jsi_find_status(const jsi_job *job, jsi_extent extent);
