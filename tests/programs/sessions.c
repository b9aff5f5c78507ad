/* MPI 4: no MPI_Init, and a large-count call. Rank 0 sends 80 bytes to rank 1. */
#include <mpi.h>

int main(void) {
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    double values[10] = {0};
    int rank;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "sessions", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        MPI_Send_c(values, 10, MPI_DOUBLE, 1, 0, comm);
    else
        MPI_Recv_c(values, 10, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return 0;
#else
    return 77;
#endif
}
