/* Each rank's last recorded state. It covers all ranks, whatever the scope, and reads only their last chunks. */
#pragma once

#include "aggregate/run/result.h"

/* A live rank's state is saved every second. One that has been silent this long is taken to be gone, which leaves
 * room for a slow file system and for a launcher that kills ranks one by one. */
#define JSI_SILENCE_NS (5 * JSI_S)
/* The same in a store on another host's file system, where a host's log and its tail are synced in turns. */
#define JSI_LONGEST_SILENCE_NS (45 * JSI_S)

uint64_t jsi_silence_ns(const jsi_job *job);

typedef struct {
    uint32_t rank;
    bool known;                  /* whether there is a state at all */
    bool live;                   /* it had not ended, or ended only as the whole job was killed */
    uint64_t site, path;         /* the keys for the state's ids */
    uint64_t error, failed_call; /* the keys of texts, or 0 unless MPI ended the job here */
    jsi_state state;
} jsi_rank_snapshot;

/* In the order of the job's ranks. */
typedef JSI_ARRAY(jsi_rank_snapshot) jsi_states;

jsi_states jsi_read_states(const jsi_job *job);

/* Null for a rank without data. */
const jsi_rank_snapshot *jsi_state_of(const jsi_job *job, const jsi_states *states, uint32_t rank);

/* The key of the path at which a rank stands: that of its call, or outside MPI, that of its stack. JSI_PATH_WHOLE
 * where it is not known. */
uint64_t jsi_snapshot_path(const jsi_job *job, const jsi_rank_snapshot *rank);

/* In a call, or for the thread that makes its calls. */
static inline bool jsi_is_waiting(const jsi_rank_snapshot *rank) {
    return rank->live && (rank->state.in_call || (rank->state.calls_go_on && rank->state.awaits_thread));
}
