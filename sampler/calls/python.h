/* Gives the calls that come through mpi4py their Python stack. All of a script's sends come from one instruction in
 * mpi4py, so each Python stack gets an address of its own, which stands in for the return address.
 *
 * mpi4py lets go of the interpreter's lock around MPI calls, and taking it back could deadlock. So the stack is read
 * just before, by standing in for PyEval_SaveThread in mpi4py's linkage table. */
#pragma once

#include "sampler/unwind/names.h"

/* Before calls are counted. */
void jsi_look_for_python(void);

/* On the calling thread, without the names' lock: the stand-in, or else the address itself. Keeps errno. */
uintptr_t jsi_python_caller(uintptr_t return_address);

/* The same for a call that comes through some other extension, whose thread need not hold the interpreter's lock. It
 * costs a few system calls. */
JSI_EXPORT uintptr_t jsi_python_stand_in(uintptr_t return_address);

/* False for an address that is no stand-in. */
bool jsi_python_frames(uintptr_t caller, jsi_frames *frames);
