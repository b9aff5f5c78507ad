/* How the preloaded library, which knows no MPI, finds the functions to wrap and connects a set of wrappers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Offsets, where pointers would have to be relocated in every process. */
typedef struct {
    uint32_t hash;     /* of the name, as in DT_GNU_HASH */
    uint32_t name_at;  /* in jsi_mpi_names, where a P comes before it */
    uint16_t function; /* its place among the wrappings */
    bool is_recorded;
} jsi_mpi_symbol;

/* First each function's C name, in the order of the wrappings, and then the Fortran names. */
extern const jsi_mpi_symbol jsi_mpi_symbols[];
extern const char jsi_mpi_names[];
extern const unsigned jsi_mpi_symbol_count, jsi_mpi_function_count;

static inline const char *jsi_mpi_name(const jsi_mpi_symbol *symbol) { return &jsi_mpi_names[symbol->name_at]; }
static inline const char *jsi_profiling_name(const jsi_mpi_symbol *symbol) { return jsi_mpi_name(symbol) - 1; }

typedef struct {
    void *wrapper;
    void **next; /* to be filled with MPI's own definition */
} jsi_wrapping;

#define JSI_WRAPPINGS_SYMBOL "jsi_wrappings"
