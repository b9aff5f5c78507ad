/* The least that a tool can do through PMPI: it counts the calls of percall.c, and keeps no site, peer, size or time.
 */
#include <mpi.h>

static volatile unsigned long calls, failed_polls;

static int counted(int result) {
    calls++;
    return result;
}

static int polled(int result, const int *found) {
    failed_polls += !*found;
    return result;
}

#pragma GCC visibility push(default)

int MPI_Irecv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    return counted(PMPI_Irecv(data, count, type, source, tag, comm, request));
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    return counted(PMPI_Isend(data, count, type, to, tag, comm, request));
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    return counted(PMPI_Recv(data, count, type, source, tag, comm, status));
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    return counted(PMPI_Send(data, count, type, to, tag, comm));
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
    return counted(PMPI_Waitall(count, requests, statuses));
}

int MPI_Allreduce(const void *sent, void *received, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    return counted(PMPI_Allreduce(sent, received, count, type, operation, comm));
}

int MPI_Test(MPI_Request *request, int *found, MPI_Status *status) {
    return polled(PMPI_Test(request, found, status), found);
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *found, MPI_Status *status) {
    return polled(PMPI_Iprobe(source, tag, comm, found, status), found);
}
