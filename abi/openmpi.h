/* The binary interface of Open MPI 3 to 5 and its derivatives. A handle is the address of an object in the library. */
#pragma once

#include <stddef.h>

#define JSI_HANDLE(name) typedef struct jsi_##name *MPI_##name

typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR, cancelled;
    size_t size_bytes;
} MPI_Status;

enum {
    MPI_ANY_SOURCE = -1,
    MPI_ANY_TAG = -1,
    MPI_PROC_NULL = -2,
    MPI_ROOT = -4,
    MPI_CART = 1,
    MPI_GRAPH = 2,
    MPI_DIST_GRAPH = 3,
    MPI_THREAD_FUNNELED = 1,
    MPI_THREAD_MULTIPLE = 3,
    MPI_UNEQUAL = 3,
    MPI_ERR_TRUNCATE = 15,
};

#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)

extern __attribute__((weak)) char ompi_mpi_comm_null[], ompi_mpi_comm_self[], ompi_mpi_comm_world[],
    ompi_mpi_group_empty[], ompi_mpi_datatype_null[], ompi_mpi_byte[], ompi_mpi_int[], ompi_mpi_int64_t[],
    ompi_mpi_uint64_t[], ompi_mpi_op_max[], ompi_mpi_op_min[], ompi_mpi_op_sum[], ompi_mpi_op_no_op[],
    ompi_mpi_errors_return[], ompi_request_null[], ompi_message_no_proc[];

#define MPI_COMM_NULL ((MPI_Comm)ompi_mpi_comm_null)
#define MPI_COMM_SELF ((MPI_Comm)ompi_mpi_comm_self)
#define MPI_COMM_WORLD ((MPI_Comm)ompi_mpi_comm_world)
#define MPI_GROUP_EMPTY ((MPI_Group)ompi_mpi_group_empty)
#define MPI_DATATYPE_NULL ((MPI_Datatype)ompi_mpi_datatype_null)
#define MPI_BYTE ((MPI_Datatype)ompi_mpi_byte)
#define MPI_INT ((MPI_Datatype)ompi_mpi_int)
#define MPI_INT64_T ((MPI_Datatype)ompi_mpi_int64_t)
#define MPI_UINT64_T ((MPI_Datatype)ompi_mpi_uint64_t)
#define MPI_MAX ((MPI_Op)ompi_mpi_op_max)
#define MPI_MIN ((MPI_Op)ompi_mpi_op_min)
#define MPI_SUM ((MPI_Op)ompi_mpi_op_sum)
#define MPI_NO_OP ((MPI_Op)ompi_mpi_op_no_op)
#define MPI_ERRORS_RETURN ((MPI_Errhandler)ompi_mpi_errors_return)
#define MPI_REQUEST_NULL ((MPI_Request)ompi_request_null)
#define MPI_MESSAGE_NO_PROC ((MPI_Message)ompi_message_no_proc)
