/* The functions whose calls are counted: MPI's, which its wrappers list, and those of other libraries, listed here. */
#pragma once

#include "sampler/calls/wrappers.h"

/* X(NAME, what reports call it, its kind) */
#define JSI_LIBRARY_FUNCTIONS(X)                                                                                       \
    X(TORCH_BACKWARD, "DistributedDataParallel.backward", ALL_TO_ALL)                                                  \
    X(TORCH_ALL_REDUCE, "torch.distributed.all_reduce", ALL_TO_ALL)                                                    \
    X(TORCH_ALL_GATHER, "torch.distributed.all_gather", ALL_TO_ALL)                                                    \
    X(TORCH_ALL_TO_ALL, "torch.distributed.all_to_all", ALL_TO_ALL)                                                    \
    X(TORCH_REDUCE_SCATTER, "torch.distributed.reduce_scatter", ALL_TO_ALL)                                            \
    X(TORCH_BARRIER, "torch.distributed.barrier", BARRIER)                                                             \
    X(TORCH_BROADCAST, "torch.distributed.broadcast", ONE_TO_ALL)                                                      \
    X(TORCH_SCATTER, "torch.distributed.scatter", ONE_TO_ALL)                                                          \
    X(TORCH_REDUCE, "torch.distributed.reduce", ALL_TO_ONE)                                                            \
    X(TORCH_GATHER, "torch.distributed.gather", ALL_TO_ONE)                                                            \
    X(TORCH_SEND, "torch.distributed.send", SEND)                                                                      \
    X(TORCH_RECEIVE, "torch.distributed.recv", RECEIVE)                                                                \
    X(TORCH_OTHER, "torch.distributed.Work.wait", COLLECTIVE)                                                          \
    X(NCCL_ALL_REDUCE, "ncclAllReduce", ALL_TO_ALL)                                                                    \
    X(NCCL_ALL_GATHER, "ncclAllGather", ALL_TO_ALL)                                                                    \
    X(NCCL_REDUCE_SCATTER, "ncclReduceScatter", ALL_TO_ALL)                                                            \
    X(NCCL_BROADCAST, "ncclBroadcast", ONE_TO_ALL)                                                                     \
    X(NCCL_REDUCE, "ncclReduce", ALL_TO_ONE)                                                                           \
    X(NCCL_SEND, "ncclSend", SEND)                                                                                     \
    X(NCCL_RECEIVE, "ncclRecv", RECEIVE)                                                                               \
    X(NCCL_OTHER, "nccl (other)", COLLECTIVE)                                                                          \
    X(CUDA_WAIT, "waiting for CUDA", DEVICE_WAIT)                                                                      \
    X(HIP_WAIT, "waiting for HIP", DEVICE_WAIT)

enum { JSI_MAX_FUNCTIONS = 1024, JSI_MAX_MPI_FUNCTIONS = JSI_MAX_FUNCTIONS - 32 };

#define JSI_LIBRARY_FUNCTION(NAME, ...) JSI_##NAME,
typedef enum {
    JSI_LAST_MPI_FUNCTION = JSI_MAX_MPI_FUNCTIONS - 1,
    JSI_LIBRARY_FUNCTIONS(JSI_LIBRARY_FUNCTION) JSI_END_OF_FUNCTIONS
} jsi_library_function;

#define JSI_IS_NCCL(function) ((function) >= JSI_NCCL_ALL_REDUCE && (function) <= JSI_NCCL_OTHER)

/* Null in a process that has not started MPI. */
extern const jsi_wrappers *jsi_mpi_wrappers;

JSI_EXPORT const jsi_function *jsi_function_at(unsigned function);
