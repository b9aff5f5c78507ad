/* How the preloaded library, which knows no MPI, connects a set of wrappers. */
#pragma once

typedef struct {
    const char *name; /* null at the table's end */
    void *wrapper;
    void **next; /* to be filled with the definition that the program would have reached */
} jsi_wrapping;

#define JSI_WRAPPINGS_SYMBOL "jsi_wrappings"
