/* A wrapper asks MPI about a datatype or a communicator after the real call, and by then another thread may have freed
 * it. So whoever frees one leaves a number behind that answers in MPI's place, until the handle is given out again. */
#pragma once

#include "base/basics.h"

#include "abi/mpi.h"

#pragma GCC visibility push(hidden)

/* Call it before the real function frees the handle. */
void jsi_leave_behind(uintptr_t handle, uint64_t number);
void jsi_handle_is_new(uintptr_t handle);

/* Between these two no handle is freed, so MPI may be asked about any for which nothing was left behind. */
void jsi_hold_handles(void);
void jsi_release_handles(void);
bool jsi_was_left_behind(uintptr_t handle, uint64_t *number);

/* The size of a type that a call has just accepted. False if it has been freed since, and the size must not be kept. */
bool jsi_size_of_type(MPI_Datatype type, uint64_t *size_bytes);

/* Steps. */
void jsi_freeing_type(const MPI_Datatype *type);
void jsi_type_made(const MPI_Datatype *type);

#pragma GCC visibility pop
