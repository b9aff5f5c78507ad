/* An MPI call in progress, and what each thread remembers so that the usual call asks MPI nothing. */
#pragma once

#include "base/hash.h"
#include "pmpi/requests.h"
#include "sampler/recorder.h"

#pragma GCC visibility push(hidden)

enum { JSI_ROUTE_BITS = 6, JSI_TYPE_BITS = 5, JSI_FEWEST_REQUESTS = 4, JSI_FEW_REQUESTS = 16 };

/* An array for each field, since an index into one needs no arithmetic. */
typedef struct {
    MPI_Datatype handles[1 << JSI_TYPE_BITS];
    uint64_t sizes_bytes[1 << JSI_TYPE_BITS];
    uint32_t generations[1 << JSI_TYPE_BITS];
} jsi_type_sizes;

/* What a call that blocks is waiting for. The helper reads the part that the function's jsi_awaits names. */
typedef struct {
    jsi_awaited peer;
    const MPI_Request *requests;
    int request_count;
    const jsi_comm *comm;
} jsi_awaiting;

typedef struct {
    jsi_message_sizes sizes;
    jsi_awaiting awaiting;
    jsi_type_sizes types;
    jsi_route routes[1 << JSI_ROUTE_BITS];
    jsi_comm stand_in;
    /* Requests as they were before a wait, and statuses where the program wants none. */
    MPI_Request handles[JSI_FEWEST_REQUESTS];
    jsi_request few_requests[JSI_FEW_REQUESTS];
    MPI_Status few_statuses[JSI_FEW_REQUESTS];
    JSI_ARRAY(jsi_request) many_requests;
    JSI_ARRAY(MPI_Status) many_statuses;
} jsi_mpi_thread;

typedef struct {
    jsi_call record;
    jsi_mpi_thread *own;
    uint64_t bytes;
    bool polls;
    jsi_comm *comm;  /* of a collective */
    uint32_t number; /* the collective's */
    jsi_request *saved;
    int saved_count; /* 0 where the outcome of a wait does not matter */
} jsi_mpi_call;

extern uint32_t jsi_type_generation;

/* Macros, because they must be the wrapper's. */
#define JSI_RETURN_ADDRESS jsi_caller((uintptr_t)__builtin_return_address(0))
#define JSI_FRAME ((uintptr_t)__builtin_dwarf_cfa())
#define JSI_ENTER(record, name) jsi_enter(record, JSI_FUNCTION_##name, false, JSI_RETURN_ADDRESS, JSI_FRAME)

JSI_INLINE jsi_mpi_call jsi_begun(jsi_call record, bool polls) {
    return (jsi_mpi_call){.record = record, .own = (jsi_mpi_thread *)record.thread->wrappers_state, .polls = polls};
}

JSI_INLINE void jsi_end(jsi_mpi_call *call) {
    call->record.bytes = call->bytes;
    jsi_leave(&call->record);
}

JSI_INLINE void jsi_polled(jsi_mpi_call *call, int found) {
    if (JSI_LIKELY(!found))
        jsi_poll_failed(&call->record);
    else
        jsi_poll_succeeded(&call->record);
}

/* `accepted` says that MPI has found the handle valid. */
JSI_INLINE const jsi_route *jsi_route_to(jsi_mpi_thread *own, MPI_Comm comm, int rank, bool accepted) {
    jsi_route *route = own->routes + jsi_quick_slot((uint32_t)(uintptr_t)comm + (uint32_t)rank, JSI_ROUTE_BITS);
    if (JSI_UNLIKELY(route->handle != comm || route->rank != rank ||
                     route->generation != JSI_GLANCE(jsi_comm_generation)))
        jsi_find_route(route, comm, rank, accepted ? &own->stand_in : NULL);
    return route;
}

uint64_t jsi_learn_type(jsi_type_sizes *known, MPI_Datatype type);

JSI_INLINE size_t jsi_type_slot(MPI_Datatype type) { return jsi_quick_slot((uint32_t)(uintptr_t)type, JSI_TYPE_BITS); }

/* Only after a call has succeeded. MPI does not look at the type of an empty buffer, and nor does this. */
JSI_INLINE uint64_t jsi_bytes(jsi_mpi_thread *own, MPI_Count count, MPI_Datatype type) {
    if (JSI_UNLIKELY(count <= 0)) return 0;
    jsi_type_sizes *known = &own->types;
    size_t slot = jsi_type_slot(type);
    if (JSI_UNLIKELY(known->handles[slot] != type || known->generations[slot] != JSI_GLANCE(jsi_type_generation)))
        return (uint64_t)count * jsi_learn_type(known, type);
    return (uint64_t)count * known->sizes_bytes[slot];
}

JSI_INLINE void jsi_forget_types(void) { JSI_SHARED_ADD(jsi_type_generation, 1); }

JSI_INLINE void jsi_gives(jsi_mpi_call *call, MPI_Count count, MPI_Datatype type) {
    call->bytes = jsi_bytes(call->own, count, type);
}

/* For the helper: see jsi_wrappers. */
void jsi_describe_call(const jsi_thread *thread, jsi_awaits awaits, jsi_state *state);

#pragma GCC visibility pop
