/* The steps of the path's layer: those that functions.txt calls `ahead` and `behind`. They run under the post's lock.
 */
#pragma once

#include "pmpi/path/messages.h"

#pragma GCC visibility push(hidden)

enum { JSI_FEW_WATCHED = 16 };

typedef struct jsi_watched jsi_watched; /* a request that the path depends on */

typedef struct {
    bool synchronous, found_nothing;
    jsi_channel to;
    jsi_watched *made;
    uint64_t spent_ns; /* on waiting for late clocks */
    /* Of a wait or a test. */
    int held_count;
    jsi_watched **held, *few_held[JSI_FEW_WATCHED];
    MPI_Status *many_statuses, few_statuses[JSI_FEW_WATCHED];
} jsi_step;

/* Around the steps ahead of the real call, and around those behind it, which run only if `resume` is true. */
void jsi_step_begin(jsi_step *call, bool synchronous);
static inline void jsi_step_pause(void) { jsi_timestamps_unlock(); }
bool jsi_step_resume(int result);
void jsi_step_end(jsi_step *call);

/* ---- Point to point ---- */

void jsi_step_send(jsi_step *call, int dest, int tag, MPI_Comm comm);
void jsi_step_sent(jsi_step *call, MPI_Count count, MPI_Datatype type);
void jsi_step_send_begun(jsi_step *call, MPI_Count count, MPI_Datatype type, const MPI_Request *request);
void jsi_step_own_status(jsi_step *call, MPI_Status **status);
void jsi_step_polled(jsi_step *call, int found);
void jsi_step_probed(jsi_step *call, MPI_Comm comm, const MPI_Status *status);
void jsi_step_received(jsi_step *call, MPI_Comm comm, const MPI_Status *status);
void jsi_step_receive_begun(jsi_step *call, int source, int tag, MPI_Comm comm, const MPI_Request *request);

/* ---- Requests ---- */

void jsi_step_keep_send(jsi_step *call, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                        const MPI_Request *request);
void jsi_step_keep_receive(jsi_step *call, int source, int tag, MPI_Comm comm, const MPI_Request *request);
void jsi_step_start(jsi_step *call, int count, const MPI_Request *requests);
void jsi_step_started(jsi_step *call, const MPI_Request *requests);
void jsi_step_forget(jsi_step *call, const MPI_Request *request);
void jsi_step_await(jsi_step *call, int count, const MPI_Request *requests, int status_count, MPI_Status **statuses);
void jsi_step_finished(jsi_step *call, int count, const int *which, const MPI_Status *statuses);
/* Redeems the slot when the request is complete. */
void jsi_watch_slot(jsi_step *call, const MPI_Request *request, jsi_clock_slot *slot);

/* ---- Collectives ---- */

typedef enum { JSI_FLOW_ALL, JSI_FLOW_FROM_ROOT, JSI_FLOW_TO_ROOT, JSI_FLOW_UPWARD, JSI_FLOW_NEIGHBOURS } jsi_data_flow;

/* MPI_COMM_NULL_COPY_FN, which differs between ABIs. */
int jsi_copy_nothing(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied);
void jsi_learn_members(void);
void jsi_forget_members(void);
/* `request` is null for a blocking one. */
void jsi_step_collective(jsi_step *call, jsi_data_flow flow, int root, MPI_Comm comm, const MPI_Request *request);
void jsi_step_copy_begun(jsi_step *call, MPI_Comm comm);
void jsi_step_free_comm(jsi_step *call, const MPI_Comm *gone);
void jsi_step_unfollowed(jsi_step *call);

#pragma GCC visibility pop
