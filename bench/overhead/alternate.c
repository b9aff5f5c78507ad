/* Preloaded ahead of a tool, this lets the polls and requests of HPCC's MPIRandomAccess go through the tool for a few
 * milliseconds and then straight to MPI, in turns that all ranks take together. The bytes sent measure the progress,
 * so the two speeds come from one run. Their ratio so far is printed at each MPI_Cancel, which ends a loop. */
#include "base/clock.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static const uint64_t TURN_NS = 4 * JSI_MS;
/* A longer pause between two sends is not part of the loop, or is the machine's doing. */
static const uint64_t LONGEST_STEP_NS = JSI_MS;

typedef struct {
    __typeof__(MPI_Testany) *testany;
    __typeof__(MPI_Test) *test;
    __typeof__(MPI_Isend) *isend;
    __typeof__(MPI_Irecv) *irecv;
    double bytes, ns;
} way;

static way straight, through_tool;
static way *present = &straight;
static uint64_t last_send_ns;

/* A tool may redirect this library's imports of PMPI_, so those are looked up in MPI itself. */
__attribute__((constructor)) static void find_ways(void) {
    void *mpi = dlopen("libmpi.so.40", RTLD_NOW);
    straight = (way){.testany = dlsym(mpi, "PMPI_Testany"),
                     .test = dlsym(mpi, "PMPI_Test"),
                     .isend = dlsym(mpi, "PMPI_Isend"),
                     .irecv = dlsym(mpi, "PMPI_Irecv")};
    through_tool = (way){.testany = dlsym(RTLD_NEXT, "MPI_Testany"),
                         .test = dlsym(RTLD_NEXT, "MPI_Test"),
                         .isend = dlsym(RTLD_NEXT, "MPI_Isend"),
                         .irecv = dlsym(RTLD_NEXT, "MPI_Irecv")};
}

JSI_EXPORT int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    return present->testany(count, requests, index, flag, status);
}

JSI_EXPORT int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    return present->test(request, flag, status);
}

JSI_EXPORT int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                         MPI_Request *request) {
    return present->irecv(buf, count, datatype, source, tag, comm, request);
}

JSI_EXPORT int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request *request) {
    uint64_t now_ns = jsi_now_ns();
    if (now_ns - last_send_ns < LONGEST_STEP_NS) {
        present->ns += (double)(now_ns - last_send_ns);
        present->bytes += (double)count * sizeof(uint64_t);
    }
    last_send_ns = now_ns;
    present = now_ns / TURN_NS % 2 ? &through_tool : &straight;
    return present->isend(buf, count, datatype, dest, tag, comm, request);
}

JSI_EXPORT int MPI_Cancel(MPI_Request *request) {
    if (through_tool.ns > 0 && straight.ns > 0) {
        printf("speed=%.4f\n", through_tool.bytes / through_tool.ns / (straight.bytes / straight.ns));
        fflush(stdout);
    }
    return PMPI_Cancel(request);
}
