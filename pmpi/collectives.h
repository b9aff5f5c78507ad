/* The steps of collectives. Their bytes are what this rank contributes, and arguments that MPI ignores on this rank are
 * never looked at. */
#pragma once

#include "pmpi/messages.h"

#pragma GCC visibility push(hidden)

/* An array of int, or of MPI_Count in the large-count forms. */
typedef struct {
    const void *items;
    size_t item_bytes;
} jsi_counts;

#define COUNTS(array) ((jsi_counts){array, sizeof *(array)})

JSI_INLINE MPI_Count jsi_count_at(jsi_counts counts, int index) {
    return counts.item_bytes == sizeof(int) ? ((const int *)counts.items)[index]
                                            : ((const MPI_Count *)counts.items)[index];
}

/* `types` has an entry for each count, or else just one. */
uint64_t jsi_total_bytes(jsi_mpi_thread *own, int length, jsi_counts counts, const MPI_Datatype *types, bool type_each);
int jsi_neighbours(MPI_Comm comm);

/* The world-wide collectives that all ranks leave together. Now and then one is marked, to align the clocks. */
typedef struct {
    uint64_t count, next_mark;
} jsi_step_marks;

extern jsi_step_marks jsi_world_steps;
void jsi_mark_step(void);

JSI_INLINE jsi_request jsi_collective_request(MPI_Comm handle, const jsi_comm *comm, int root, uint32_t number,
                                              uint64_t bytes) {
    return (jsi_request){.comm = comm,
                         .bytes = bytes,
                         .id = comm->id,
                         .number = comm->id ? number : 0,
                         .world_rank =
                             root >= 0 && root < comm->remote_size ? jsi_world_rank(handle, comm, root) : JSI_NO_PEER,
                         .tag = comm->rank,
                         .kind = JSI_REQUEST_COLLECTIVE};
}

JSI_INLINE void jsi_join(jsi_mpi_call *call, MPI_Comm comm) {
    call->comm = jsi_route_to(call->own, comm, JSI_NO_ROOT, false)->comm;
    JSI_STORE(call->own->awaiting.comm, call->comm);
    if (JSI_UNLIKELY(!call->comm)) return;
    JSI_ADD(call->comm->collectives, 1);
    call->number = (uint32_t)call->comm->collectives;
}

JSI_INLINE void jsi_members(jsi_mpi_call *call, MPI_Comm comm) {
    if (JSI_UNLIKELY(!call->comm)) call->comm = jsi_route_to(call->own, comm, JSI_NO_ROOT, true)->comm;
}

JSI_INLINE void jsi_joined(jsi_mpi_call *call, MPI_Comm comm, int root) {
    if (JSI_LIKELY(call->record.tracing != JSI_TRACE_ALL)) return;
    jsi_request joined = jsi_collective_request(comm, call->comm, root, call->number, call->bytes);
    jsi_trace_if_asked(call->record.thread, JSI_TRACE_ALL, JSI_JOINED, &joined);
}

JSI_INLINE void jsi_collective_begun(jsi_mpi_call *call, MPI_Comm comm, int root, const MPI_Request *request) {
    jsi_put_request(jsi_request_key(*request),
                    jsi_collective_request(comm, call->comm, root, call->number, call->bytes));
}

/* Ranks may start persistent collectives in different orders, so each is numbered as a communicator of its own. */
JSI_INLINE void jsi_keep_collective(jsi_mpi_call *call, MPI_Comm comm, int root, const MPI_Request *request) {
    jsi_request kept = jsi_collective_request(comm, call->comm, root, 0, call->bytes);
    if (kept.id) kept.id = (uint32_t)jsi_hash_pair(kept.id, ++call->comm->children) | 1U << 31;
    jsi_keep_request(*request, kept);
    call->bytes = 0;
}

JSI_INLINE void jsi_in_step(jsi_mpi_call *call, MPI_Comm comm, bool synchronises) {
    (void)call;
    if (JSI_UNLIKELY(comm != MPI_COMM_WORLD || !synchronises)) return;
    if (JSI_UNLIKELY(++jsi_world_steps.count == jsi_world_steps.next_mark)) jsi_mark_step();
}

JSI_INLINE bool jsi_is_root(const jsi_mpi_call *call, int root) {
    return call->comm->is_inter ? root == MPI_ROOT : root == call->comm->rank;
}

JSI_INLINE void jsi_root_gives(jsi_mpi_call *call, int root, MPI_Count count, MPI_Datatype type, bool to_each) {
    if (jsi_is_root(call, root)) jsi_gives(call, to_each ? count * call->comm->remote_size : count, type);
}

JSI_INLINE void jsi_root_gives_each(jsi_mpi_call *call, int root, jsi_counts counts, MPI_Datatype type) {
    if (jsi_is_root(call, root))
        call->bytes = jsi_total_bytes(call->own, call->comm->remote_size, counts, &type, false);
}

/* On an inter-communicator, the root's group gives nothing. */
JSI_INLINE void jsi_gives_root(jsi_mpi_call *call, int root, const void *buffer, MPI_Count count, MPI_Datatype type,
                               MPI_Count own_count, MPI_Datatype own_type) {
    if (root == MPI_ROOT || root == MPI_PROC_NULL) return;
    if (buffer == MPI_IN_PLACE)
        jsi_gives(call, own_count, own_type);
    else
        jsi_gives(call, count, type);
}

JSI_INLINE void jsi_gives_own_part(jsi_mpi_call *call, int root, const void *buffer, MPI_Count count, MPI_Datatype type,
                                   jsi_counts counts, MPI_Datatype own_type) {
    bool in_place = buffer == MPI_IN_PLACE && !call->comm->is_inter;
    jsi_gives_root(call, root, buffer, count, type, in_place ? jsi_count_at(counts, call->comm->rank) : 0, own_type);
}

JSI_INLINE void jsi_gives_all(jsi_mpi_call *call, const void *buffer, MPI_Count count, MPI_Datatype type,
                              MPI_Count own_count, MPI_Datatype own_type) {
    jsi_gives_root(call, 0, buffer, count, type, own_count, own_type);
    call->bytes *= (uint64_t)call->comm->remote_size;
}

JSI_INLINE void jsi_gives_each(jsi_mpi_call *call, const void *buffer, jsi_counts counts, const MPI_Datatype *types,
                               jsi_counts own_counts, const MPI_Datatype *own_types, bool type_each) {
    bool in_place = buffer == MPI_IN_PLACE;
    call->bytes = jsi_total_bytes(call->own, call->comm->remote_size, in_place ? own_counts : counts,
                                  in_place ? own_types : types, type_each);
}

JSI_INLINE void jsi_gives_parts(jsi_mpi_call *call, jsi_counts counts, MPI_Datatype type) {
    call->bytes = jsi_total_bytes(call->own, call->comm->size, counts, &type, false);
}

JSI_INLINE void jsi_gives_neighbours(jsi_mpi_call *call, MPI_Comm comm, jsi_counts counts, const MPI_Datatype *types,
                                     bool type_each) {
    call->bytes = jsi_total_bytes(call->own, jsi_neighbours(comm), counts, types, type_each);
}

#pragma GCC visibility pop
