/* Communicators: who their members are in the world, and an id on which those members agree without talking. */
#pragma once

#include "sampler/calls/peers.h"

#include "abi/mpi.h"
#include "pmpi/lock.h"

#pragma GCC visibility push(hidden)

typedef struct {
    uint32_t id; /* 0 for one whose making was not seen */
    int rank, size;
    int remote_size; /* the same as `size`, except in an inter-communicator */
    bool is_inter;
    uint32_t since_generation; /* a route from before this is to an earlier one that had the same handle */
    uint64_t collectives, children;
    uint32_t listed_count; /* as in jsi_state */
    int32_t members[JSI_MAX_MEMBERS];
} jsi_comm;

/* What a rank in a communicator comes to. Threads keep these, and they hold until any communicator is freed. */
typedef struct __attribute__((aligned(64))) {
    MPI_Comm handle;
    int rank;
    uint32_t generation;
    int32_t world_rank; /* or JSI_NO_PEER, JSI_ANY_PEER or JSI_UNKNOWN_PEER */
    uint32_t id;
    jsi_peer *peer; /* null for no peer and for any */
    jsi_comm *comm; /* null where the handle is not known to be valid */
} jsi_route;

/* A rank for routes to the communicator as a whole, and for collectives that have no root. */
enum { JSI_NO_ROOT = -0x4a5349 };

extern uint32_t jsi_comm_generation;

/* `world` is taken over. `has_world_comm` is false for a program that has only sessions. */
void jsi_comms_open(MPI_Group world, bool has_world_comm);
void jsi_comms_close(void);
const jsi_comm *jsi_world(void);

/* MPI is asked about a handle only if it is known, or `stand_in` is given to show that a call has just accepted it.
 * The stand-in is filled when the table has no room. */
void jsi_find_route(jsi_route *route, MPI_Comm handle, int rank, jsi_comm *stand_in);

/* A valid rank's place in the world. */
int32_t jsi_world_rank(MPI_Comm handle, const jsi_comm *comm, int rank);

/* `parent` is MPI_COMM_NULL unless all members called through the same communicator. */
void jsi_comm_made(MPI_Comm parent, MPI_Comm made);
/* For a copy that may not be asked about yet. */
void jsi_comm_copied(MPI_Comm parent, MPI_Comm made);
void jsi_forget_comm(const MPI_Comm *gone);

#pragma GCC visibility pop
