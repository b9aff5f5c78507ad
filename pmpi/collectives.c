#include "pmpi/collectives.h"

#include "sampler/calls/marks.h"

uint64_t jsi_total_bytes(jsi_mpi_thread *own, int length, jsi_counts counts, const MPI_Datatype *types,
                         bool type_each) {
    uint64_t bytes = 0;
    for (int i = 0; i < length; i++) bytes += jsi_bytes(own, jsi_count_at(counts, i), types[type_each ? i : 0]);
    return bytes;
}

int jsi_neighbours(MPI_Comm comm) {
    int topology = MPI_UNDEFINED, count = 0, rank = 0, sources = 0, weighted = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART && PMPI_Cartdim_get(comm, &count) == MPI_SUCCESS) return 2 * count;
    if (topology == MPI_GRAPH && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS)
        PMPI_Graph_neighbors_count(comm, rank, &count);
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &sources, &count, &weighted);
    return count;
}

jsi_step_marks jsi_world_steps = {.next_mark = 1};

/* All ranks must mark the same ones, so the choice follows from the count alone: eight in each doubling. */
void jsi_mark_step(void) {
    jsi_world_steps.next_mark += 1 + jsi_world_steps.next_mark / 11;
    jsi_set_mark(jsi_world_steps.count);
}
