/* The module behind --mpi. MPI's default error handler ends all processes on a failure. */
#include "abi/mpi.h"
#include "aggregate/parallel/transport.h"

#include <limits.h>
#include <stdlib.h>

static int me, everyone;
static int *counts, *offsets;

static bool join(unsigned *process, unsigned *processes) {
    int provided = 0;
    if (PMPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return false;
    PMPI_Comm_rank(MPI_COMM_WORLD, &me);
    PMPI_Comm_size(MPI_COMM_WORLD, &everyone);
    *process = (unsigned)me;
    *processes = (unsigned)everyone;
    counts = calloc((size_t)everyone, sizeof *counts);
    offsets = calloc((size_t)everyone, sizeof *offsets);
    return counts && offsets;
}

static void leave(void) {
    free(counts);
    free(offsets);
    PMPI_Finalize();
}

static void gather_sizes(uint64_t mine, uint64_t *all) {
    PMPI_Allgather(&mine, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, MPI_COMM_WORLD);
}

/* Counts and offsets are ints, so the joined bytes are moved a piece at a time. */
static void gather(const uint8_t *mine, const uint64_t *sizes, uint8_t *all, int receiver) {
    const uint64_t stretch_bytes = INT_MAX;
    uint64_t total = 0;
    for (int i = 0; i < everyone; i++) total += sizes[i];
    for (uint64_t from = 0; from < total; from += stretch_bytes) {
        uint64_t start = 0;
        for (int i = 0; i < everyone; start += sizes[i++]) {
            uint64_t begin = JSI_MAX(start, from), end = JSI_MIN(start + sizes[i], from + stretch_bytes);
            counts[i] = (int)jsi_minus_or_zero(end, begin);
            offsets[i] = counts[i] ? (int)(begin - from) : 0;
        }
        uint8_t *into = all ? all + from : NULL;
        if (receiver == JSI_EVERYONE)
            PMPI_Allgatherv(mine, counts[me], MPI_BYTE, into, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
        else
            PMPI_Gatherv(mine, counts[me], MPI_BYTE, into, counts, offsets, MPI_BYTE, receiver, MPI_COMM_WORLD);
        if (counts[me]) mine += counts[me];
    }
}

JSI_EXPORT const jsi_transport jsi_mpi_transport = {join, leave, gather_sizes, gather};
