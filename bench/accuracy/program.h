/* What the small programs of the accuracy benchmark share. Each runs for a given time: EXECUTABLE NAME SECONDS */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#define KEEP __attribute__((noinline))

typedef struct {
    const char *name;
    void (*run)(void);
} program;

/* Each executable has its own. A zeroed one ends it. */
extern const program programs[];

extern int rank, size;
extern double length_s, end_s;
extern volatile double sink;

/* A collective, which is false once any rank's time is up. */
bool all_go_on(void);
