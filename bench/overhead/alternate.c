/* Preloaded beside a tool, this lets the polls and requests of HPCC's MPIRandomAccess go through the tool for a few
 * milliseconds and then straight to MPI, in turns that all ranks take together. The bytes sent measure the progress,
 * so the two speeds come from one run. Their ratio so far is printed at each MPI_Cancel, which ends a loop. */
#include "base/clock.h"
#include "base/linkage.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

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

static int testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    return present->testany(count, requests, index, flag, status);
}

static int test(MPI_Request *request, int *flag, MPI_Status *status) { return present->test(request, flag, status); }

static int irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request *request) {
    return present->irecv(buf, count, datatype, source, tag, comm, request);
}

static int isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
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

static int cancel(MPI_Request *request) {
    if (through_tool.ns > 0 && straight.ns > 0) {
        printf("speed=%.4f\n", through_tool.bytes / through_tool.ns / (straight.bytes / straight.ns));
        fflush(stdout);
    }
    return PMPI_Cancel(request);
}

static void *switch_for(const jsi_import *import, void *unused) {
    static const struct {
        const char *name;
        void *function;
    } switches[] = {{"MPI_Testany", testany},
                    {"MPI_Test", test},
                    {"MPI_Irecv", irecv},
                    {"MPI_Isend", isend},
                    {"MPI_Cancel", cancel}};
    (void)unused;
    for (size_t i = 0; i < JSI_COUNT(switches); i++)
        if (strcmp(import->name, switches[i].name) == 0) return switches[i].function;
    return NULL;
}

/* A library that exported these names would itself count as a tool, and JSI would go beneath it on both ways. */
__attribute__((constructor)) static void step_in(void) {
    straight = (way){.testany = PMPI_Testany, .test = PMPI_Test, .isend = PMPI_Isend, .irecv = PMPI_Irecv};
    through_tool = (way){.testany = dlsym(RTLD_DEFAULT, "MPI_Testany"),
                         .test = dlsym(RTLD_DEFAULT, "MPI_Test"),
                         .isend = dlsym(RTLD_DEFAULT, "MPI_Isend"),
                         .irecv = dlsym(RTLD_DEFAULT, "MPI_Irecv")};
    jsi_redirect_imports_at((const void *)getauxval(AT_ENTRY), switch_for, NULL);
}
