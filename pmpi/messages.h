/* The steps of point-to-point calls and of waits. Arguments are looked at only after MPI has accepted them. */
#pragma once

#include "pmpi/call.h"

#pragma GCC visibility push(hidden)

/* The slow halves. They take the call's parts, so that the call itself can stay in registers. */
uint64_t jsi_arrived_bytes(const MPI_Status *status);
void jsi_begin_open_receive(jsi_thread *thread, jsi_tracing tracing, const jsi_route *route, int tag,
                            const MPI_Request *request);
jsi_request *jsi_room_for_requests(jsi_mpi_thread *own, int count);
jsi_request *jsi_save_requests(jsi_mpi_thread *own, int count, const MPI_Request *requests, int status_count,
                               MPI_Status **statuses);
/* Where `saved` is null, the thread's `handles` say what the requests were. */
void jsi_finish_requests(jsi_thread *thread, jsi_tracing tracing, jsi_request *saved, int saved_count, int count,
                         const int *which, const MPI_Status *statuses);
uint64_t jsi_start_requests(jsi_thread *thread, jsi_tracing tracing, const jsi_request *saved, int count,
                            const MPI_Request *requests);

/* Gives the new count. */
#define JSI_COUNT_UP(place)                                                                                            \
    (JSI_UNLIKELY(jsi_threads_call_at_once) ? JSI_SHARED_ADD(place, 1) + 1 : ({                                        \
        __typeof__(place) sum = (place) + 1;                                                                           \
        JSI_STORE(place, sum);                                                                                         \
        sum;                                                                                                           \
    }))

JSI_INLINE jsi_request jsi_request_for(jsi_request_kind kind, const jsi_route *route, int tag, uint64_t bytes) {
    bool exists = route->peer || route->world_rank == JSI_ANY_PEER;
    return (jsi_request){.peer = route->peer,
                         .bytes = bytes,
                         .handle = route->handle,
                         .id = route->id,
                         .world_rank = route->world_rank,
                         .tag = tag,
                         .kind = exists ? kind : JSI_REQUEST_NONE};
}

JSI_INLINE void jsi_trace_if_asked(jsi_thread *thread, jsi_tracing tracing, jsi_direction direction,
                                   const jsi_request *request) {
    if (JSI_LIKELY(!tracing) || !request->kind) return;
    bool collective = request->kind == JSI_REQUEST_COLLECTIVE;
    if (tracing == JSI_TRACE_PARTNERS && (collective || !request->peer || !JSI_LOAD(request->peer->selected))) return;
    jsi_message *message = jsi_trace_message(thread);
    message->direction = direction;
    message->peer = request->world_rank;
    message->tag = request->tag == MPI_ANY_TAG ? JSI_ANY_TAG : request->tag;
    message->number = request->number;
    message->communicator = request->id;
    message->bytes = request->bytes;
}

JSI_INLINE void jsi_count_send(jsi_thread *thread, jsi_tracing tracing, jsi_request *send) {
    if (!send->peer) return;
    uint64_t *lane = &send->peer->sent[jsi_lane(send->id, send->tag)];
    if (JSI_UNLIKELY(jsi_threads_call_at_once)) {
        send->number = (uint32_t)JSI_SHARED_ADD(*lane, 1) + 1;
        JSI_SHARED_ADD(send->peer->bytes, send->bytes);
    } else {
        send->number = (uint32_t)JSI_COUNT_UP(*lane);
        JSI_ADD(send->peer->bytes, send->bytes);
    }
    jsi_count_size(&((jsi_mpi_thread *)thread->wrappers_state)->sizes, send->bytes);
    jsi_trace_if_asked(thread, tracing, JSI_SENT, send);
}

/* MPI matches receives in the order in which they were posted, so that is when they are numbered. */
JSI_INLINE void jsi_post_receive(jsi_thread *thread, jsi_tracing tracing, jsi_request *receive) {
    if (!receive->kind) return;
    receive->in_doubt = !receive->peer || receive->tag == MPI_ANY_TAG;
    if (!receive->in_doubt)
        receive->number = JSI_COUNT_UP(receive->peer->received[jsi_lane(receive->id, receive->tag)]);
    jsi_trace_if_asked(thread, tracing, JSI_POSTED, receive);
}

JSI_INLINE void jsi_await_peer(jsi_mpi_call *call, MPI_Comm comm, int rank, int tag) {
    JSI_STORE(call->own->awaiting.peer.peer, jsi_route_to(call->own, comm, rank, false)->world_rank);
    JSI_STORE(call->own->awaiting.peer.tag, tag);
}

/* The helper asks only after a long loop of polls, of which the timed ones are enough to tell it. */
JSI_INLINE void jsi_poll_peer(jsi_mpi_call *call, MPI_Comm comm, int rank, int tag) {
    if (!call->record.lean) jsi_await_peer(call, comm, rank, tag);
}

JSI_INLINE void jsi_await_exchange(jsi_mpi_call *call, MPI_Comm comm, int dest, int sendtag, int source, int recvtag) {
    if (source == MPI_PROC_NULL)
        jsi_await_peer(call, comm, dest, sendtag);
    else
        jsi_await_peer(call, comm, source, recvtag);
}

JSI_INLINE jsi_request jsi_send_request(jsi_mpi_call *call, MPI_Count count, MPI_Datatype type, int dest, int tag,
                                        MPI_Comm comm) {
    uint64_t bytes = jsi_bytes(call->own, count, type);
    return jsi_request_for(JSI_REQUEST_SEND, jsi_route_to(call->own, comm, dest, true), tag, bytes);
}

JSI_INLINE jsi_request jsi_receive_request(jsi_mpi_call *call, int source, int tag, MPI_Comm comm) {
    return jsi_request_for(JSI_REQUEST_RECEIVE, jsi_route_to(call->own, comm, source, true), tag, 0);
}

JSI_INLINE jsi_request jsi_sent(jsi_mpi_call *call, MPI_Count count, MPI_Datatype type, int dest, int tag,
                                MPI_Comm comm) {
    jsi_request send = jsi_send_request(call, count, type, dest, tag, comm);
    call->bytes = send.bytes;
    jsi_count_send(call->record.thread, call->record.tracing, &send);
    return send;
}

JSI_INLINE void jsi_send_begun(jsi_mpi_call *call, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                               const MPI_Request *request) {
    jsi_put_request(jsi_request_key(*request), jsi_sent(call, count, type, dest, tag, comm));
}

JSI_INLINE void jsi_begin_receive(jsi_thread *thread, jsi_tracing tracing, const jsi_route *route, int tag,
                                  const MPI_Request *request) {
    jsi_request receive = jsi_request_for(JSI_REQUEST_RECEIVE, route, tag, 0);
    jsi_post_receive(thread, tracing, &receive);
    jsi_put_request(jsi_request_key(*request), receive);
}

JSI_INLINE void jsi_receive_begun(jsi_mpi_call *call, int source, int tag, MPI_Comm comm, const MPI_Request *request) {
    const jsi_route *route = jsi_route_to(call->own, comm, source, true);
    if (JSI_LIKELY(route->peer && tag != MPI_ANY_TAG))
        jsi_begin_receive(call->record.thread, call->record.tracing, route, tag, request);
    else
        jsi_begin_open_receive(call->record.thread, call->record.tracing, route, tag, request);
}

JSI_INLINE void jsi_own_status(jsi_mpi_call *call, MPI_Status **status) {
    if (*status == MPI_STATUS_IGNORE) *status = call->own->few_statuses;
}

JSI_INLINE void jsi_need_status(jsi_mpi_call *call, int source, int tag, MPI_Status **status) {
    if (source == MPI_ANY_SOURCE || tag == MPI_ANY_TAG || jsi_may_be_traced(&call->record, false))
        jsi_own_status(call, status);
}

/* `direction` is JSI_RECEIVED, or JSI_PROBED for a message that is only looked at. */
JSI_INLINE void jsi_received(jsi_mpi_call *call, jsi_direction direction, int source, int tag, MPI_Comm comm,
                             const MPI_Status *status) {
    jsi_tracing tracing = call->record.tracing;
    if (source == MPI_PROC_NULL || (direction == JSI_PROBED && !tracing)) return;
    if (source == MPI_ANY_SOURCE) source = status->MPI_SOURCE;
    jsi_request receive = jsi_receive_request(call, source, tag == MPI_ANY_TAG ? status->MPI_TAG : tag, comm);
    if (!receive.peer) return;
    uint32_t *lane = &receive.peer->received[jsi_lane(receive.id, receive.tag)];
    receive.number = direction == JSI_PROBED ? JSI_LOAD(*lane) + 1 : JSI_COUNT_UP(*lane);
    if (JSI_LIKELY(!tracing) || status == MPI_STATUS_IGNORE) return;
    receive.bytes = jsi_arrived_bytes(status);
    jsi_trace_if_asked(call->record.thread, tracing, direction, &receive);
}

/* The status has the source and the tag, so a poll need not keep them. */
JSI_INLINE void jsi_found(jsi_mpi_call *call, MPI_Comm comm, const MPI_Status *status) {
    jsi_received(call, JSI_PROBED, status->MPI_SOURCE, status->MPI_TAG, comm, status);
}

JSI_INLINE void jsi_matched(jsi_mpi_call *call, MPI_Comm comm, const MPI_Message *message, const MPI_Status *status) {
    if (*message == MPI_MESSAGE_NO_PROC) return;
    jsi_request receive = jsi_receive_request(call, status->MPI_SOURCE, status->MPI_TAG, comm);
    jsi_post_receive(call->record.thread, JSI_TRACE_NOTHING, &receive);
    receive.bytes = jsi_arrived_bytes(status);
    jsi_trace_if_asked(call->record.thread, call->record.tracing, JSI_PROBED, &receive);
    jsi_put_request(jsi_message_key(*message), receive);
}

JSI_INLINE void jsi_await_match(jsi_mpi_call *call, const MPI_Message *message) {
    call->saved = call->own->few_requests;
    *call->saved = message ? jsi_take_request(jsi_message_key(*message)) : (jsi_request){0};
    JSI_STORE(call->own->awaiting.peer.peer, call->saved->kind ? call->saved->world_rank : JSI_NO_PEER);
    JSI_STORE(call->own->awaiting.peer.tag, call->saved->tag);
}

JSI_INLINE void jsi_match_received(jsi_mpi_call *call) {
    jsi_trace_if_asked(call->record.thread, call->record.tracing, JSI_RECEIVED, call->saved);
}

JSI_INLINE void jsi_match_begun(jsi_mpi_call *call, const MPI_Request *request) {
    jsi_trace_if_asked(call->record.thread, call->record.tracing, JSI_POSTED, call->saved);
    jsi_put_request(jsi_request_key(*request), *call->saved);
}

JSI_INLINE void jsi_keep_send(jsi_mpi_call *call, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                              const MPI_Request *request) {
    jsi_keep_request(*request, jsi_send_request(call, count, type, dest, tag, comm));
}

JSI_INLINE void jsi_keep_receive(jsi_mpi_call *call, int source, int tag, MPI_Comm comm, const MPI_Request *request) {
    jsi_keep_request(*request, jsi_receive_request(call, source, tag, comm));
}

/* Open MPI gives a persistent send a new handle when its last message is still in a buffer. */
JSI_INLINE void jsi_starting(jsi_mpi_call *call, int count, const MPI_Request *requests) {
    if (!requests) return;
    call->saved = jsi_room_for_requests(call->own, count);
    for (int i = 0; call->saved && i < count; i++) call->saved[i].key = jsi_request_key(requests[i]);
}

JSI_INLINE void jsi_started(jsi_mpi_call *call, int count, const MPI_Request *requests) {
    call->bytes = jsi_start_requests(call->record.thread, call->record.tracing, call->saved, count, requests);
}

/* A wait overwrites the handles of the requests that it completes, so they are saved first. */
JSI_INLINE void jsi_await_requests(jsi_mpi_call *call, int count, const MPI_Request *requests, int status_count,
                                   MPI_Status **statuses) {
    jsi_mpi_thread *own = call->own;
    if (!(call->polls && call->record.lean)) { /* as in jsi_poll_peer */
        JSI_STORE(own->awaiting.requests, requests);
        JSI_STORE(own->awaiting.request_count, count);
    }
    if (call->record.lean && !call->polls && JSI_LIKELY(!JSI_LOAD(jsi_requests_in_doubt))) return;
    if (!(JSI_LOAD(jsi_requests_in_doubt) || jsi_may_be_traced(&call->record, call->polls)) || !requests) return;
    call->saved_count = count;
    if (call->polls && JSI_LIKELY(count == 1 && !jsi_threads_call_at_once)) {
        own->handles[0] = requests[0];
        jsi_own_status(call, statuses);
        return;
    }
    if (JSI_UNLIKELY(count < 1 || count > JSI_FEWEST_REQUESTS || jsi_threads_call_at_once)) {
        MPI_Status *replaced = *statuses;
        call->saved = jsi_save_requests(own, count, requests, status_count, &replaced);
        if (!call->saved) call->saved_count = 0;
        *statuses = replaced;
        return;
    }
    /* From both ends, which needs no loop. */
    size_t last = (size_t)count - 1;
    own->handles[0] = requests[0];
    own->handles[last] = requests[last];
    if (last > 1) memcpy(&own->handles[1], &requests[1], 2 * sizeof(MPI_Request));
    jsi_own_status(call, statuses);
}

/* `which` gives the positions of the `count` that finished, or is null for the first `count`. */
JSI_INLINE void jsi_finished(jsi_mpi_call *call, int count, const int *which, const MPI_Status *statuses) {
    if (call->saved_count > 0 && (call->record.tracing || JSI_LOAD(jsi_requests_in_doubt)))
        jsi_finish_requests(call->record.thread, call->record.tracing, call->saved, call->saved_count, count, which,
                            statuses);
}

#pragma GCC visibility pop
