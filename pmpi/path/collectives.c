/* Each collective of the program is followed by a non-blocking one of ours on the same communicator, in which clocks
 * flow as the data did. All members add theirs at the same place in the order, so it can match nothing else. A copy of
 * each communicator would run the program's attribute callbacks, and use up MPI's supply of communicators. */
#include "pmpi/collectives.h"
#include "pmpi/path/steps.h"
#include "sampler/core/notes.h"

static char followed, unfollowed; /* the values of the attribute */
static int attribute;
static MPI_Group world;

int jsi_copy_nothing(MPI_Comm comm, int key, void *state, void *value, void *copy, int *copied) {
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int delete_nothing(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_SUCCESS;
}

void jsi_learn_members(void) {
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Comm_create_keyval(jsi_copy_nothing, delete_nothing, &attribute, NULL);
}

void jsi_forget_members(void) {
    PMPI_Group_free(&world);
    PMPI_Comm_free_keyval(&attribute);
}

static bool is_within_world(MPI_Comm comm, int (*group_of)(MPI_Comm, MPI_Group *)) {
    MPI_Group group, strangers;
    int likeness = MPI_UNEQUAL, count = 0;
    group_of(comm, &group);
    PMPI_Group_compare(group, world, &likeness);
    if (likeness == MPI_UNEQUAL) {
        PMPI_Group_difference(group, world, &strangers);
        PMPI_Group_size(strangers, &count);
        if (strangers != MPI_GROUP_EMPTY) PMPI_Group_free(&strangers);
    }
    PMPI_Group_free(&group);
    return count == 0;
}

/* Only the ranks of this world are known to take part. Where there are others, every member sees some. */
static bool is_followed(MPI_Comm comm) {
    char *value = NULL;
    int found = 0, inter = 0, size = 0;
    PMPI_Comm_get_attr(comm, attribute, (void *)&value, &found);
    if (found) return value == &followed;
    PMPI_Comm_test_inter(comm, &inter);
    PMPI_Comm_size(comm, &size);
    bool follows =
        is_within_world(comm, PMPI_Comm_group) && (inter ? is_within_world(comm, PMPI_Comm_remote_group) : size > 1);
    PMPI_Comm_set_attr(comm, attribute, follows ? &followed : &unfollowed);
    return follows;
}

static int source_count(MPI_Comm comm) {
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, weighted = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology != MPI_DIST_GRAPH) return jsi_neighbours(comm);
    PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
    return sources;
}

static void start_exchange(const jsi_exchange *with, jsi_data_flow flow, int root, MPI_Comm comm) {
    const int count = JSI_MEASURES;
    MPI_Datatype type = MPI_UINT64_T;
    switch (flow) {
    case JSI_FLOW_ALL: PMPI_Iallreduce(with->given, with->gathered, count, type, MPI_MAX, comm, with->request); break;
    case JSI_FLOW_UPWARD: PMPI_Iscan(with->given, with->gathered, count, type, MPI_MAX, comm, with->request); break;
    case JSI_FLOW_FROM_ROOT:
        *with->gathered = *with->given;
        PMPI_Ibcast(with->gathered, count, type, root, comm, with->request);
        break;
    case JSI_FLOW_TO_ROOT:
        PMPI_Ireduce(with->given, with->gathered, count, type, MPI_MAX, root, comm, with->request);
        break;
    case JSI_FLOW_NEIGHBOURS:
        PMPI_Ineighbor_allgather(with->given, count, type, with->gathered, count, type, comm, with->request);
        break;
    }
}

void jsi_step_collective(jsi_step *call, jsi_data_flow flow, int root, MPI_Comm comm, const MPI_Request *request) {
    jsi_clock_slot *slot = NULL;
    if (is_followed(comm)) {
        jsi_exchange exchange;
        slot = jsi_claim_exchange(comm, flow == JSI_FLOW_NEIGHBOURS ? source_count(comm) : 1, &exchange);
        start_exchange(&exchange, flow, root, comm);
    }
    if (request)
        jsi_watch_slot(call, request, slot);
    else
        jsi_await_slot(slot);
}

/* Open MPI makes the copy by non-blocking collectives on the parent, which it starts at moments that differ from rank
 * to rank. Ours would get between them, and the ranks cannot agree on when the last is over. */
void jsi_step_copy_begun(jsi_step *call, MPI_Comm comm) {
    (void)call, (void)comm;
#ifdef OPEN_MPI
    PMPI_Comm_set_attr(comm, attribute, &unfollowed);
    jsi_take_note(0, "the critical path was not followed through collectives on a communicator after its "
                     "MPI_Comm_idup, and may be too short");
#endif
}

void jsi_step_free_comm(jsi_step *call, const MPI_Comm *gone) {
    (void)call;
    if (gone && *gone != MPI_COMM_NULL) jsi_finish_exchanges(*gone);
}

void jsi_step_unfollowed(jsi_step *call) {
    static bool said;
    (void)call;
    if (said) return;
    said = true;
    jsi_take_note(0, "the critical path was not followed through one-sided, partitioned or persistent collective "
                     "operations, and may be too short");
}
