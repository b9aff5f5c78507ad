#include "pmpi/call.h"

#include "pmpi/freed.h"
#include "sampler/core/process.h"

uint32_t jsi_type_generation = 1;

uint64_t jsi_learn_type(jsi_type_sizes *known, MPI_Datatype type) {
    size_t slot = jsi_type_slot(type);
    uint32_t generation = JSI_ACQUIRE(jsi_type_generation);
    uint64_t size_bytes = 0;
    known->generations[slot] = jsi_size_of_type(type, &size_bytes) ? generation : 0;
    known->handles[slot] = type;
    return known->sizes_bytes[slot] = size_bytes;
}

static void add_awaited(jsi_state *state, jsi_awaited awaited) {
    if (awaited.peer == JSI_NO_PEER || state->awaited_count == JSI_MAX_AWAITED) return;
    if (awaited.tag == MPI_ANY_TAG) awaited.tag = JSI_ANY_TAG;
    for (uint32_t i = 0; i < state->awaited_count; i++)
        if (state->awaited[i].peer == awaited.peer && state->awaited[i].tag == awaited.tag) return;
    state->awaited[state->awaited_count++] = awaited;
}

static void describe_members(const jsi_comm *comm, jsi_state *state) {
    jsi_comm copy;
    if (!comm || jsi_copy_memory(&copy, (uintptr_t)comm, sizeof copy) != sizeof copy) return;
    state->communicator = copy.id;
    state->member_count = (uint32_t)(copy.size + (copy.is_inter ? copy.remote_size : 0));
    state->listed_count = JSI_MIN(copy.listed_count, JSI_MAX_MEMBERS);
    memcpy(state->members, copy.members, sizeof state->members);
}

/* Only MPI knows which of the requests are done. A send seldom is the one that is not, so sends count only where
 * there is nothing else. */
static void describe_requests(const jsi_awaiting *awaiting, jsi_state *state) {
    enum { MAX_REQUESTS = 256 };
    MPI_Request handles[MAX_REQUESTS];
    size_t count = JSI_MIN((size_t)JSI_LOAD(awaiting->request_count), (size_t)MAX_REQUESTS);
    count = jsi_copy_memory(handles, (uintptr_t)JSI_LOAD(awaiting->requests), count * sizeof(MPI_Request)) /
            sizeof(MPI_Request);
    for (int sends = 0; sends <= 1 && !state->awaited_count && !state->member_count; sends++) {
        for (size_t i = 0; i < count; i++) {
            jsi_request request;
            const jsi_request *entry = jsi_find_request(jsi_request_key(handles[i]));
            if (!entry || jsi_copy_memory(&request, (uintptr_t)entry, sizeof request) != sizeof request) continue;
            if (request.kind == JSI_REQUEST_COLLECTIVE)
                describe_members(request.comm, state);
            else if (request.kind != JSI_REQUEST_NONE && (request.kind == JSI_REQUEST_SEND) == sends)
                add_awaited(state, (jsi_awaited){request.world_rank, request.tag});
        }
    }
}

static jsi_awaited load_awaited(const jsi_awaited *from) {
    return (jsi_awaited){JSI_LOAD(from->peer), JSI_LOAD(from->tag)};
}

void jsi_describe_call(const jsi_thread *thread, jsi_awaits awaits, jsi_state *state) {
    const jsi_awaiting *awaiting = &((const jsi_mpi_thread *)thread->wrappers_state)->awaiting;
    state->world_collectives = JSI_LOAD(jsi_world()->collectives);
    if (awaits == JSI_AWAITS_PEER) add_awaited(state, load_awaited(&awaiting->peer));
    if (awaits == JSI_AWAITS_REQUESTS) describe_requests(awaiting, state);
    if (awaits == JSI_AWAITS_MEMBERS) describe_members(JSI_LOAD(awaiting->comm), state);
}
