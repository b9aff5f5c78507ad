#include "sampler/calls/functions.h"

_Static_assert((int)JSI_END_OF_FUNCTIONS <= (int)JSI_MAX_FUNCTIONS, "a spill is kept for each function");

const jsi_wrappers *jsi_mpi_wrappers;

const jsi_function *jsi_function_at(unsigned function) {
#define ROW(NAME, text, call_kind)                                                                                     \
    {.name = (text), .kind = JSI_CALL_##call_kind, .site_flags = JSI_IS_NCCL(JSI_##NAME) ? 0 : JSI_SITE_UNSIZED},
    static const jsi_function others[] = {JSI_LIBRARY_FUNCTIONS(ROW)};
    return function < JSI_MAX_MPI_FUNCTIONS ? &JSI_ACQUIRE(jsi_mpi_wrappers)->functions[function]
                                            : &others[function - JSI_MAX_MPI_FUNCTIONS];
}
