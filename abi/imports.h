/* The MPI functions that JSI itself calls. */
JSI_IMPORT PMPI_Init_thread(int *, char ***, int, int *);
JSI_IMPORT PMPI_Finalize(void);
JSI_IMPORT PMPI_Query_thread(int *);
JSI_IMPORT PMPI_Get_library_version(char *, int *);
JSI_IMPORT PMPI_Error_class(int, int *);
JSI_IMPORT PMPI_Error_string(int, char *, int *);
JSI_IMPORT PMPI_Pcontrol(int, ...);

JSI_IMPORT PMPI_Comm_rank(MPI_Comm, int *);
JSI_IMPORT PMPI_Comm_size(MPI_Comm, int *);
JSI_IMPORT PMPI_Comm_remote_size(MPI_Comm, int *);
JSI_IMPORT PMPI_Comm_test_inter(MPI_Comm, int *);
JSI_IMPORT PMPI_Comm_group(MPI_Comm, MPI_Group *);
JSI_IMPORT PMPI_Comm_remote_group(MPI_Comm, MPI_Group *);
JSI_IMPORT PMPI_Comm_dup(MPI_Comm, MPI_Comm *);
JSI_IMPORT PMPI_Comm_free(MPI_Comm *);
JSI_IMPORT PMPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler);
JSI_IMPORT PMPI_Comm_create_keyval(int (*)(MPI_Comm, int, void *, void *, void *, int *),
                                   int (*)(MPI_Comm, int, void *, void *), int *, void *);
JSI_IMPORT PMPI_Comm_free_keyval(int *);
JSI_IMPORT PMPI_Comm_get_attr(MPI_Comm, int, void *, int *);
JSI_IMPORT PMPI_Comm_set_attr(MPI_Comm, int, void *);

JSI_IMPORT PMPI_Topo_test(MPI_Comm, int *);
JSI_IMPORT PMPI_Cartdim_get(MPI_Comm, int *);
JSI_IMPORT PMPI_Graph_neighbors_count(MPI_Comm, int, int *);
JSI_IMPORT PMPI_Dist_graph_neighbors_count(MPI_Comm, int *, int *, int *);

JSI_IMPORT PMPI_Group_rank(MPI_Group, int *);
JSI_IMPORT PMPI_Group_size(MPI_Group, int *);
JSI_IMPORT PMPI_Group_compare(MPI_Group, MPI_Group, int *);
JSI_IMPORT PMPI_Group_difference(MPI_Group, MPI_Group, MPI_Group *);
JSI_IMPORT PMPI_Group_translate_ranks(MPI_Group, int, const int *, MPI_Group, int *);
JSI_IMPORT PMPI_Group_from_session_pset(MPI_Session, const char *, MPI_Group *);
JSI_IMPORT PMPI_Group_free(MPI_Group *);

JSI_IMPORT PMPI_Type_size_x(MPI_Datatype, MPI_Count *);
JSI_IMPORT PMPI_Get_count(const MPI_Status *, MPI_Datatype, int *);
JSI_IMPORT PMPI_Get_elements_x(const MPI_Status *, MPI_Datatype, MPI_Count *);
JSI_IMPORT PMPI_Test_cancelled(const MPI_Status *, int *);

JSI_IMPORT PMPI_Isend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Recv_init(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Start(MPI_Request *);
JSI_IMPORT PMPI_Test(MPI_Request *, int *, MPI_Status *);
JSI_IMPORT PMPI_Wait(MPI_Request *, MPI_Status *);
JSI_IMPORT PMPI_Cancel(MPI_Request *);
JSI_IMPORT PMPI_Request_free(MPI_Request *);

JSI_IMPORT PMPI_Allreduce(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
JSI_IMPORT PMPI_Allgather(const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm);
JSI_IMPORT PMPI_Allgatherv(const void *, int, MPI_Datatype, void *, const int *, const int *, MPI_Datatype, MPI_Comm);
JSI_IMPORT PMPI_Gatherv(const void *, int, MPI_Datatype, void *, const int *, const int *, MPI_Datatype, int, MPI_Comm);
JSI_IMPORT PMPI_Iallreduce(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Iscan(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Ibcast(void *, int, MPI_Datatype, int, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Ireduce(const void *, void *, int, MPI_Datatype, MPI_Op, int, MPI_Comm, MPI_Request *);
JSI_IMPORT PMPI_Ineighbor_allgather(const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm,
                                    MPI_Request *);
