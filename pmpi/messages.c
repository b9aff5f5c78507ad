#include "pmpi/messages.h"

#include <errno.h>

uint64_t jsi_arrived_bytes(const MPI_Status *status) {
#ifdef JSI_ABI_openmpi
    return status->size_bytes; /* part of its binary interface, and far quicker than asking */
#else
    int small = 0;
    MPI_Count size = 0;
    if (PMPI_Get_count(status, MPI_BYTE, &small) == MPI_SUCCESS && small >= 0) return (uint64_t)small;
    PMPI_Get_elements_x(status, MPI_BYTE, &size);
    return (uint64_t)JSI_MAX(size, 0);
#endif
}

/* With a wildcard, or from no rank. */
void jsi_begin_open_receive(jsi_thread *thread, jsi_tracing tracing, const jsi_route *route, int tag,
                            const MPI_Request *request) {
    jsi_begin_receive(thread, tracing, route, tag, request);
}

jsi_request *jsi_room_for_requests(jsi_mpi_thread *own, int count) {
    if (count <= JSI_FEW_REQUESTS) return own->few_requests;
    int saved_errno = errno;
    bool room = JSI_RESERVE(own->many_requests, (size_t)count);
    errno = saved_errno;
    return room ? own->many_requests.items : NULL;
}

static MPI_Status *room_for_statuses(jsi_mpi_thread *own, int count) {
    if (count <= JSI_FEW_REQUESTS) return own->few_statuses;
    int saved_errno = errno;
    bool room = JSI_RESERVE(own->many_statuses, (size_t)count);
    errno = saved_errno;
    return room ? own->many_statuses.items : NULL;
}

jsi_request *jsi_save_requests(jsi_mpi_thread *own, int count, const MPI_Request *requests, int status_count,
                               MPI_Status **statuses) {
    jsi_request *saved = jsi_room_for_requests(own, count);
    MPI_Status *room = *statuses == MPI_STATUSES_IGNORE ? room_for_statuses(own, status_count) : *statuses;
    if (!saved || !room) return NULL;
    *statuses = room;
    /* Once a request is complete, another thread may get its handle and its entry. */
    for (int i = 0; i < count; i++) {
        uint64_t key = jsi_request_key(requests[i]);
        if (jsi_threads_call_at_once)
            saved[i] = jsi_peek_request(key);
        else
            saved[i].key = key;
    }
    return saved;
}

/* Settles what a wildcard or a cancellation left open. False if there was no message. */
static bool resolve(jsi_thread *thread, jsi_request *request, const MPI_Status *status) {
    int cancelled = 0;
    PMPI_Test_cancelled(status, &cancelled);
    if (request->kind == JSI_REQUEST_COLLECTIVE || (request->number && !cancelled)) return true;
    unsigned lane = jsi_lane(request->id, request->tag);
    if (cancelled) {
        if (!request->number) return false;
        if (request->kind == JSI_REQUEST_RECEIVE) JSI_SHARED_ADD(request->peer->received[lane], -1);
        return false;
    }
    if (!request->peer) {
        const jsi_route *route =
            jsi_route_to((jsi_mpi_thread *)thread->wrappers_state, request->handle, status->MPI_SOURCE, false);
        /* The communicator may have been freed since the receive was posted. */
        request->peer = route->peer && route->id == request->id ? route->peer : jsi_peer_of(JSI_UNKNOWN_PEER);
        request->world_rank = request->peer->rank;
    }
    request->tag = status->MPI_TAG;
    request->number = JSI_COUNT_UP(request->peer->received[jsi_lane(request->id, request->tag)]);
    return status->MPI_TAG != MPI_ANY_TAG; /* the empty status of a persistent request that was not started */
}

JSI_INLINE void finish(jsi_thread *thread, jsi_tracing tracing, jsi_request *request, const MPI_Status *status) {
    if (!request->kind || (request->in_doubt && !resolve(thread, request, status)) || !tracing) return;
    jsi_direction direction = request->kind == JSI_REQUEST_SEND ? JSI_SEND_FINISHED : JSI_LEFT;
    if (request->kind == JSI_REQUEST_RECEIVE) {
        if (status->MPI_TAG == MPI_ANY_TAG) return;
        direction = JSI_RECEIVED;
        request->bytes = jsi_arrived_bytes(status);
    }
    jsi_trace_if_asked(thread, tracing, direction, request);
}

void jsi_finish_requests(jsi_thread *thread, jsi_tracing tracing, jsi_request *saved, int saved_count, int count,
                         const int *which, const MPI_Status *statuses) {
    const MPI_Request *handles = ((const jsi_mpi_thread *)thread->wrappers_state)->handles;
    for (int i = 0; i < count; i++) {
        int position = which ? which[i] : i;
        if (position < 0 || position >= saved_count) continue;
        uint64_t key = saved ? saved[position].key : jsi_request_key(handles[position]);
        jsi_request *request = saved && jsi_threads_call_at_once ? &saved[position] : jsi_find_request(key);
        if (!request) continue;
        finish(thread, tracing, request, &statuses[i]);
        /* Another thread may have the entry by now, so where threads call at once it is only ever overwritten. */
        if (!jsi_threads_call_at_once) jsi_settle_request(request);
    }
}

uint64_t jsi_start_requests(jsi_thread *thread, jsi_tracing tracing, const jsi_request *saved, int count,
                            const MPI_Request *requests) {
    uint64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        if (saved && saved[i].key != jsi_request_key(requests[i])) jsi_move_request(saved[i].key, requests[i]);
        jsi_request *kept = jsi_kept_request(requests[i]);
        if (!kept) continue;
        kept->number += kept->kind == JSI_REQUEST_COLLECTIVE;
        jsi_request started = *kept;
        bytes += started.bytes;
        if (started.kind == JSI_REQUEST_SEND)
            jsi_count_send(thread, tracing, &started);
        else if (started.kind == JSI_REQUEST_RECEIVE)
            jsi_post_receive(thread, tracing, &started);
        else
            jsi_trace_if_asked(thread, tracing, JSI_JOINED, &started);
        jsi_put_request(jsi_request_key(requests[i]), started);
    }
    return bytes;
}
