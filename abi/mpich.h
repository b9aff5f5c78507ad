/* The binary interface that MPICH 3.1 and later shares with Intel MPI, MVAPICH and Cray MPICH. */
#pragma once

#define JSI_HANDLE(name) typedef int MPI_##name

typedef struct {
    int internal[2], MPI_SOURCE, MPI_TAG, MPI_ERROR;
} MPI_Status;

enum {
    MPI_ANY_SOURCE = -2,
    MPI_ANY_TAG = -1,
    MPI_PROC_NULL = -1,
    MPI_ROOT = -3,
    MPI_CART = 2,
    MPI_GRAPH = 1,
    MPI_DIST_GRAPH = 3,
    MPI_THREAD_FUNNELED = 1,
    MPI_THREAD_MULTIPLE = 3,
    MPI_UNEQUAL = 3,
    MPI_ERR_TRUNCATE = 14,
};

#define MPI_IN_PLACE ((void *)-1)
#define MPI_STATUS_IGNORE ((MPI_Status *)1)

#define MPI_COMM_NULL ((MPI_Comm)0x04000000)
#define MPI_COMM_SELF ((MPI_Comm)0x44000001)
#define MPI_COMM_WORLD ((MPI_Comm)0x44000000)
#define MPI_GROUP_EMPTY ((MPI_Group)0x48000000)
#define MPI_DATATYPE_NULL ((MPI_Datatype)0x0c000000)
#define MPI_BYTE ((MPI_Datatype)0x4c00010d)
#define MPI_INT ((MPI_Datatype)0x4c000405)
#define MPI_INT64_T ((MPI_Datatype)0x4c00083a)
#define MPI_UINT64_T ((MPI_Datatype)0x4c00083e)
#define MPI_MAX ((MPI_Op)0x58000001)
#define MPI_MIN ((MPI_Op)0x58000002)
#define MPI_SUM ((MPI_Op)0x58000003)
#define MPI_NO_OP ((MPI_Op)0x5800000e)
#define MPI_ERRORS_RETURN ((MPI_Errhandler)0x54000001)
#define MPI_REQUEST_NULL ((MPI_Request)0x2c000000)
#define MPI_MESSAGE_NO_PROC ((MPI_Message)0x6c000000)
