#include "pmpi/path/steps.h"

#include "base/map.h"
#include "pmpi/messages.h"
#include "sampler/core/notes.h"

struct jsi_watched {
    uint64_t key;
    bool persistent, held, replaced; /* held by a wait, which frees it if another request gets its handle meanwhile */
    bool sends, synchronous, answered;
    bool receives, receiving;
    jsi_channel to, from; /* a wildcard leaves `from` without peer or tag */
    MPI_Comm comm;
    jsi_lengths posted;
    jsi_clock_slot *slot; /* of the answer or the collective */
};

static jsi_mpi_thread known; /* routes and sizes, for all threads */
static jsi_map watched;

void jsi_step_begin(jsi_step *call, bool synchronous) {
    call->synchronous = synchronous;
    call->found_nothing = false;
    call->made = NULL;
    call->spent_ns = 0;
    call->held_count = 0;
    jsi_timestamps_lock();
    jsi_path_enter_mpi();
}

/* A message that was cut short has still been received. */
bool jsi_step_resume(int result) {
    int class = result;
    if (result != MPI_SUCCESS) PMPI_Error_class(result, &class);
    jsi_timestamps_lock();
    return class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE;
}

/* ---- Messages ---- */

/* Asks MPI nothing about a handle that may be wrong. */
static jsi_channel channel_of(MPI_Comm comm, int rank, int tag) {
    const jsi_route *route = jsi_route_to(&known, comm, rank, false);
    return (jsi_channel){route->id ? route->world_rank : JSI_UNKNOWN_PEER, route->id, tag, false};
}

static bool is_answered(const jsi_step *call, MPI_Count count, MPI_Datatype type) {
    return call->synchronous || jsi_bytes(&known, count, type) >= JSI_RENDEZVOUS_BYTES;
}

static jsi_clock_slot *claim_answer(jsi_channel to) {
    to.of_answers = true;
    return jsi_claim_timestamp(to);
}

static void receive(jsi_channel from, const jsi_lengths *posted, const MPI_Status *status) {
    jsi_clock_slot *slot = jsi_claim_timestamp(from);
    if (slot) jsi_answer_with(slot, posted, jsi_arrived_bytes(status) >= JSI_RENDEZVOUS_BYTES);
    jsi_await_slot(slot);
}

void jsi_step_send(jsi_step *call, int dest, int tag, MPI_Comm comm) {
    call->to = channel_of(comm, dest, tag);
    jsi_send_timestamp(call->to, call->synchronous);
}

void jsi_step_sent(jsi_step *call, MPI_Count count, MPI_Datatype type) {
    if (is_answered(call, count, type)) jsi_await_slot_soon(claim_answer(call->to), &call->spent_ns);
}

void jsi_step_own_status(jsi_step *call, MPI_Status **status) {
    if (*status == MPI_STATUS_IGNORE) *status = call->few_statuses;
}

void jsi_step_polled(jsi_step *call, int found) { call->found_nothing = !found; }

void jsi_step_probed(jsi_step *call, MPI_Comm comm, const MPI_Status *status) {
    if (!call->found_nothing) jsi_peek_at_timestamp(channel_of(comm, status->MPI_SOURCE, status->MPI_TAG));
}

void jsi_step_received(jsi_step *call, MPI_Comm comm, const MPI_Status *status) {
    if (call->found_nothing) return;
    jsi_lengths posted = jsi_path_length();
    receive(channel_of(comm, status->MPI_SOURCE, status->MPI_TAG), &posted, status);
}

/* ---- Requests ---- */

static jsi_watched *find(MPI_Request request) { return (jsi_watched *)jsi_map_get(&watched, jsi_request_key(request)); }

/* A receive that nobody waits for still takes a message, and so its timestamp. */
static void release(jsi_watched *request) {
    if (request->receiving && request->from.tag >= 0) jsi_drop_slot(jsi_claim_timestamp(request->from));
    jsi_drop_slot(request->slot);
    free(request);
}

void jsi_step_forget(jsi_step *call, const MPI_Request *request) {
    jsi_watched *old = request && !call->made ? find(*request) : NULL;
    if (!old) return;
    jsi_map_remove(&watched, old->key);
    old->replaced = true;
    if (!old->held) release(old);
}

static jsi_watched *watch(jsi_step *call, const MPI_Request *request) {
    static jsi_watched nowhere;
    if (call->made) return call->made;
    jsi_step_forget(call, request);
    jsi_watched *made = malloc(sizeof *made);
    if (!made || !jsi_map_put(&watched, jsi_request_key(*request), (uintptr_t)made)) {
        jsi_take_note(0, "--critical-path ran out of memory, so the path may be wrong");
        free(made);
        made = &nowhere;
    }
    *made = (jsi_watched){.key = jsi_request_key(*request)};
    return call->made = made;
}

void jsi_watch_slot(jsi_step *call, const MPI_Request *request, jsi_clock_slot *slot) {
    if (slot)
        watch(call, request)->slot = slot;
    else
        jsi_step_forget(call, request);
}

void jsi_step_send_begun(jsi_step *call, MPI_Count count, MPI_Datatype type, const MPI_Request *request) {
    jsi_watch_slot(call, request, is_answered(call, count, type) ? claim_answer(call->to) : NULL);
}

static jsi_watched *watch_receive(jsi_step *call, int source, int tag, MPI_Comm comm, const MPI_Request *request) {
    jsi_watched *made = watch(call, request);
    made->from = channel_of(comm, source, tag);
    made->receives = made->from.peer >= 0 || made->from.peer == JSI_ANY_PEER;
    made->comm = comm;
    return made;
}

static void post_receive(jsi_watched *request) {
    request->receiving = request->receives;
    request->posted = jsi_path_length();
}

void jsi_step_receive_begun(jsi_step *call, int source, int tag, MPI_Comm comm, const MPI_Request *request) {
    post_receive(watch_receive(call, source, tag, comm, request));
}

void jsi_step_keep_receive(jsi_step *call, int source, int tag, MPI_Comm comm, const MPI_Request *request) {
    watch_receive(call, source, tag, comm, request)->persistent = true;
}

void jsi_step_keep_send(jsi_step *call, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                        const MPI_Request *request) {
    jsi_watched *made = watch(call, request);
    made->persistent = made->sends = true;
    made->to = channel_of(comm, dest, tag);
    made->synchronous = call->synchronous;
    made->answered = is_answered(call, count, type);
}

static bool make_room(jsi_step *call, int count, bool for_statuses) {
    call->held = call->few_held;
    call->many_statuses = NULL;
    if (count <= JSI_FEW_WATCHED) return true;
    call->held = malloc((size_t)count * sizeof(jsi_watched *));
    if (for_statuses) call->many_statuses = malloc((size_t)count * sizeof(MPI_Status));
    if (call->held && (call->many_statuses || !for_statuses)) return true;
    free(call->held);
    free(call->many_statuses);
    return false;
}

static void hold(jsi_step *call, int count, const MPI_Request *requests) {
    call->held_count = count;
    for (int i = 0; i < count; i++) {
        jsi_watched *request = find(requests[i]);
        call->held[i] = request && !request->held ? request : NULL;
        if (request) request->held = true;
    }
}

void jsi_step_start(jsi_step *call, int count, const MPI_Request *requests) {
    if (count <= 0 || !requests || !make_room(call, count, false)) return;
    hold(call, count, requests);
    for (int i = 0; i < count; i++) {
        jsi_watched *request = call->held[i];
        if (!request || !request->persistent) continue;
        post_receive(request);
        if (!request->sends) continue;
        jsi_send_timestamp(request->to, request->synchronous);
        jsi_drop_slot(request->slot);
        request->slot = request->answered ? claim_answer(request->to) : NULL;
    }
}

/* A start may have changed a handle: see jsi_starting. */
void jsi_step_started(jsi_step *call, const MPI_Request *requests) {
    for (int i = 0; i < call->held_count; i++) {
        jsi_watched *request = call->held[i];
        if (!request || request->key == jsi_request_key(requests[i])) continue;
        if (!request->replaced) jsi_map_remove(&watched, request->key);
        jsi_step_forget(call, &requests[i]);
        request->key = jsi_request_key(requests[i]);
        request->replaced = !jsi_map_put(&watched, request->key, (uintptr_t)request);
    }
}

void jsi_step_await(jsi_step *call, int count, const MPI_Request *requests, int status_count, MPI_Status **statuses) {
    bool ignored = *statuses == MPI_STATUSES_IGNORE;
    if (count <= 0 || !requests || !make_room(call, count, ignored && status_count > JSI_FEW_WATCHED)) return;
    if (ignored) *statuses = call->many_statuses ? call->many_statuses : call->few_statuses;
    hold(call, count, requests);
}

static void finish_receive(jsi_watched *request, const MPI_Status *status) {
    int cancelled = 0;
    jsi_channel from = request->from;
    request->receiving = false;
    PMPI_Test_cancelled(status, &cancelled);
    if (from.peer == JSI_ANY_PEER) from = channel_of(request->comm, status->MPI_SOURCE, from.tag);
    if (from.tag == MPI_ANY_TAG) from.tag = status->MPI_TAG;
    /* The communicator may have been freed since the receive was posted. */
    if (!cancelled && from.communicator == request->from.communicator) receive(from, &request->posted, status);
}

static jsi_watched **held_at(jsi_step *call, const int *which, int index) {
    int position = which ? which[index] : index;
    return position >= 0 && position < call->held_count && call->held[position] ? &call->held[position] : NULL;
}

/* Receives come first, or two ranks would each wait for the answer that the other has yet to send. */
void jsi_step_finished(jsi_step *call, int count, const int *which, const MPI_Status *statuses) {
    if (call->found_nothing) return;
    for (int i = 0; i < count; i++) {
        jsi_watched **held = held_at(call, which, i);
        if (held && (*held)->receiving) finish_receive(*held, &statuses[i]);
    }
    for (int i = 0; i < count; i++) {
        jsi_watched **held = held_at(call, which, i), *request = held ? *held : NULL;
        if (!request) continue;
        jsi_await_slot_soon(request->slot, &call->spent_ns);
        request->slot = NULL;
        if (request->persistent || request->replaced) continue;
        jsi_map_remove(&watched, request->key);
        request->replaced = true;
    }
}

void jsi_step_end(jsi_step *call) {
    for (int i = 0; i < call->held_count; i++) {
        if (!call->held[i]) continue;
        call->held[i]->held = false;
        if (call->held[i]->replaced) release(call->held[i]);
    }
    if (call->held_count > JSI_FEW_WATCHED) {
        free(call->held);
        free(call->many_statuses);
    }
    jsi_path_leave_mpi();
    jsi_timestamps_unlock();
}
