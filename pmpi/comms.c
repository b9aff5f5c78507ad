#include "pmpi/comms.h"

#include "base/map.h"
#include "pmpi/freed.h"

#include <errno.h>
#include <pthread.h>

enum { MAX_COMMS = 1024, MAX_SHAPES = 2048, MAX_TRANSLATIONS = 4096 };

uint32_t jsi_comm_generation = 1;

static MPI_Group world_group;
static bool is_open;
/* Never freed, so the helper may read one at any time. The first is the world's. */
static jsi_comm comms[MAX_COMMS];
static uint16_t unused[MAX_COMMS];
static size_t unused_count, used_count = 1;
static jsi_map by_handle, shapes_made, translations;

const jsi_comm *jsi_world(void) { return &comms[0]; }

static jsi_comm *look_up(MPI_Comm handle) { return (jsi_comm *)jsi_map_get(&by_handle, (uintptr_t)handle); }

static void translate(MPI_Comm handle, bool remote, int count, const int *ranks, int32_t *world_ranks) {
    MPI_Group group;
    bool known = is_open && (remote ? PMPI_Comm_remote_group : PMPI_Comm_group)(handle, &group) == MPI_SUCCESS;
    if (known) {
        known = PMPI_Group_translate_ranks(group, count, ranks, world_group, world_ranks) == MPI_SUCCESS;
        PMPI_Group_free(&group);
    }
    for (int i = 0; i < count; i++)
        if (!known || world_ranks[i] == MPI_UNDEFINED) world_ranks[i] = JSI_UNKNOWN_PEER;
}

/* Translating costs Open MPI a search of the world for each rank, so of a large group only some are tried: the first
 * two, the last, and others at uneven steps. Returns a hash of them. */
static uint64_t sample_members(MPI_Comm handle, bool remote, int size, jsi_comm *into) {
    int count = JSI_MIN(size, JSI_MAX_MEMBERS), ranks[JSI_MAX_MEMBERS] = {0};
    int32_t members[JSI_MAX_MEMBERS];
    for (int i = 0; i < count; i++)
        ranks[i] = i < 2 || count == size ? i : (int)(jsi_hash_pair((uint64_t)i, 0) % (uint64_t)size);
    if (count) ranks[count - 1] = size - 1;
    translate(handle, remote, count, ranks, members);
    if (into) {
        bool progresses = count >= 2;
        for (int i = 0; progresses && i < count; i++)
            progresses = members[i] >= 0 && members[i] == members[0] + (int64_t)ranks[i] * (members[1] - members[0]);
        into->listed_count = (uint32_t)(progresses ? 2 : count == size ? count : 0);
        memcpy(into->members, members, into->listed_count * sizeof *members);
    }
    return jsi_hash_bytes(members, (size_t)count * sizeof *members, (uint64_t)size);
}

/* Returns the communicator's shape: a hash of its members that is the same on all of them. */
static uint64_t describe(MPI_Comm handle, jsi_comm *comm) {
    int inter = 0;
    *comm = (jsi_comm){0};
    PMPI_Comm_test_inter(handle, &inter);
    PMPI_Comm_rank(handle, &comm->rank);
    PMPI_Comm_size(handle, &comm->size);
    comm->is_inter = inter;
    comm->remote_size = comm->size;
    if (!inter) return sample_members(handle, false, comm->size, comm);
    PMPI_Comm_remote_size(handle, &comm->remote_size);
    return sample_members(handle, false, comm->size, NULL) + sample_members(handle, true, comm->remote_size, NULL);
}

static jsi_comm *keep(MPI_Comm handle, const jsi_comm *described) {
    jsi_comm *comm = look_up(handle);
    /* A handle that is still listed was freed behind the wrappers' back. */
    if (comm)
        JSI_SHARED_ADD(jsi_comm_generation, 1), jsi_map_clear(&translations);
    else if (unused_count)
        comm = &comms[unused[--unused_count]];
    else if (used_count < MAX_COMMS)
        comm = &comms[used_count++];
    if (!comm || !jsi_map_put(&by_handle, (uintptr_t)handle, (uintptr_t)comm)) return NULL;
    *comm = *described;
    comm->since_generation = JSI_LOAD(jsi_comm_generation);
    return comm;
}

static uint32_t id_from(uint64_t origin, uint64_t shape) {
    return (uint32_t)(jsi_hash_pair(origin, shape) % (UINT32_MAX >> 4)) + JSI_WORLD_COMMUNICATOR + 1;
}

/* All members of a parent make its children in the same order, as do all members of one shape without a parent. */
static uint32_t next_id(MPI_Comm parent, uint64_t shape) {
    jsi_comm *from = parent == MPI_COMM_NULL ? NULL : look_up(parent);
    if (parent != MPI_COMM_NULL)
        return from && from->id ? id_from((uint64_t)from->id << 32 | ++from->children, shape) : 0;
    uint64_t earlier = jsi_map_get(&shapes_made, shape);
    bool counted = (earlier || shapes_made.count < MAX_SHAPES) && jsi_map_put(&shapes_made, shape, earlier + 1);
    return counted ? id_from(earlier, shape) : 0;
}

/* `like` has the same members as `made`. */
static void welcome(MPI_Comm parent, MPI_Comm made, MPI_Comm like) {
    if (!is_open) return;
    int saved_errno = errno;
    jsi_comm described = {0};
    uint64_t shape = like == MPI_COMM_NULL ? 0 : describe(like, &described);
    jsi_handle_is_new((uintptr_t)made);
    jsi_lock_tables();
    described.id = next_id(parent, shape);
    if (made != MPI_COMM_NULL) keep(made, &described);
    jsi_unlock_tables();
    errno = saved_errno;
}

void jsi_comm_made(MPI_Comm parent, MPI_Comm made) { welcome(parent, made, made); }
void jsi_comm_copied(MPI_Comm parent, MPI_Comm made) { welcome(parent, made, parent); }

void jsi_forget_comm(const MPI_Comm *gone) {
    if (!gone || *gone == MPI_COMM_WORLD || *gone == MPI_COMM_SELF) return;
    jsi_lock_tables();
    const jsi_comm *known = look_up(*gone);
    uint32_t since_generation = known ? known->since_generation : UINT32_MAX;
    jsi_unlock_tables();
    jsi_leave_behind((uintptr_t)*gone, since_generation);

    jsi_lock_tables();
    if ((known = look_up(*gone))) {
        jsi_map_remove(&by_handle, (uintptr_t)*gone);
        jsi_map_clear(&translations);
        unused[unused_count++] = (uint16_t)(known - comms);
        JSI_SHARED_ADD(jsi_comm_generation, 1);
    }
    jsi_unlock_tables();
}

void jsi_comms_open(MPI_Group world, bool has_world_comm) {
    if (is_open)
        PMPI_Group_free(&world);
    else
        world_group = world;
    is_open = true;
    if (!has_world_comm) return;
    jsi_comm *comm = &comms[0];
    *comm = (jsi_comm){.id = JSI_WORLD_COMMUNICATOR, .listed_count = 2, .members = {0, 1}};
    PMPI_Comm_rank(MPI_COMM_WORLD, &comm->rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &comm->size);
    comm->remote_size = comm->size;
    comm->listed_count = (uint32_t)JSI_MIN(comm->size, 2);
    jsi_lock_tables();
    jsi_map_put(&by_handle, (uintptr_t)MPI_COMM_WORLD, (uintptr_t)comm);
    jsi_unlock_tables();
    jsi_comm_made(MPI_COMM_NULL, MPI_COMM_SELF);
}

void jsi_comms_close(void) {
    if (is_open) PMPI_Group_free(&world_group);
    is_open = false;
}

int32_t jsi_world_rank(MPI_Comm handle, const jsi_comm *comm, int rank) {
    if (comm == jsi_world()) return rank;
    if (comm->listed_count == (uint32_t)comm->size) return comm->members[rank];
    /* A stand-in's handle may be reused without the translations being cleared. */
    bool is_kept = comm >= comms && comm < comms + MAX_COMMS;
    uint64_t key = is_kept ? (uint64_t)(comm - comms) << 32 | (uint32_t)rank : 0,
             offset = 1 - (int64_t)JSI_UNKNOWN_PEER;
    jsi_lock_tables();
    uint64_t known = key ? jsi_map_get(&translations, key) : 0;
    jsi_unlock_tables();
    if (known) return (int32_t)(known - offset);
    int saved_errno = errno;
    int32_t world_rank;
    translate(handle, comm->is_inter, 1, &rank, &world_rank);
    jsi_lock_tables();
    if (translations.count >= MAX_TRANSLATIONS) jsi_map_clear(&translations);
    if (key) jsi_map_put(&translations, key, (uint64_t)world_rank + offset);
    jsi_unlock_tables();
    errno = saved_errno;
    return world_rank;
}

static void find_live_route(jsi_route *route, MPI_Comm handle, int rank, jsi_comm *stand_in) {
    uint32_t generation = JSI_ACQUIRE(jsi_comm_generation);
    jsi_lock_tables();
    jsi_comm *comm = look_up(handle);
    jsi_unlock_tables();
    if (!comm && stand_in) {
        describe(handle, stand_in);
        jsi_lock_tables();
        if (!(comm = look_up(handle))) comm = keep(handle, stand_in);
        jsi_unlock_tables();
    }
    if (!comm) generation = 0, comm = stand_in;
    *route =
        (jsi_route){handle, rank, generation, comm ? JSI_NO_PEER : JSI_UNKNOWN_PEER, comm ? comm->id : 0, NULL, comm};
    if (rank == MPI_ANY_SOURCE) route->world_rank = JSI_ANY_PEER;
    if (comm && rank >= 0 && rank < comm->remote_size) {
        route->world_rank = jsi_world_rank(handle, comm, rank);
        route->peer = jsi_peer_of(route->world_rank);
    }
}

/* The route that was found while the communicator lived serves once more. Without one the peer is not known. */
static void find_last_route(jsi_route *route, MPI_Comm handle, int rank, uint64_t since_generation) {
    if (route->handle == handle && route->rank == rank && route->generation >= since_generation) {
        route->generation = 0;
        return;
    }
    *route = (jsi_route){.handle = handle, .rank = rank, .world_rank = rank >= 0 ? JSI_UNKNOWN_PEER : JSI_NO_PEER};
    if (rank >= 0) route->peer = jsi_peer_of(JSI_UNKNOWN_PEER);
}

void jsi_find_route(jsi_route *route, MPI_Comm handle, int rank, jsi_comm *stand_in) {
    int saved_errno = errno;
    uint64_t since_generation = 0;
    jsi_hold_handles();
    /* Only a point-to-point call may still be under way when its communicator is freed. */
    if (rank != JSI_NO_ROOT && jsi_was_left_behind((uintptr_t)handle, &since_generation))
        find_last_route(route, handle, rank, since_generation);
    else
        find_live_route(route, handle, rank, stand_in);
    jsi_release_handles();
    errno = saved_errno;
}
