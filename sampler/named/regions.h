/* The regions that the program names, as its threads enter and leave them. Tables only grow, and the helper reads them
 * without a lock. */
#pragma once

#include "sampler/calls/region_calls.h"

#include <sys/types.h>

enum {
    JSI_REGION_BITS = 10,
    JSI_MAX_REGIONS = 1 << (JSI_REGION_BITS - 1),
    JSI_MAX_REGION_DEPTH = 64,
    JSI_MAX_REGION_THREADS = 64,
    JSI_REGION_HISTORY = 2048,
};

/* A name inside its parent. Its number is its place in the table, and 0 is none. */
typedef struct {
    uint64_t key;
    uint32_t parent;
    bool is_ready;
    char name[128];
} jsi_named_region;

extern jsi_named_region jsi_named_regions[1 << JSI_REGION_BITS];
extern uint32_t jsi_named_region_count;

typedef struct {
    uint64_t count;
    /* Twice the ticks, plus 1 while it is open, when the time of entering has been taken off. One word, so that the
     * helper never sees half of a change. */
    uint64_t clock;
} jsi_region_sums;

typedef struct {
    uint64_t name_key, began_ticks;
    uint32_t region;
    bool is_repeat; /* the region was open already */
} jsi_open_region;

typedef struct {
    pid_t id;       /* 0 once it has ended, and another may take its place */
    uint32_t depth; /* which may be more than `open` holds */
    jsi_open_region open[JSI_MAX_REGION_DEPTH];
    uint64_t changes,
        history[JSI_REGION_HISTORY]; /* the ticks of each change, and in the low bits the region after it */
    jsi_region_sums sums[1 << JSI_REGION_BITS];
    jsi_region_calls calls;
} jsi_region_thread;

/* Null for a place that was never used. */
extern jsi_region_thread *jsi_region_threads[JSI_MAX_REGION_THREADS];

typedef struct {
    bool is_unbalanced, has_too_many_names, has_too_many_threads;
} jsi_region_troubles;

extern jsi_region_troubles jsi_region_trouble;

/* Both keep errno. A null name ends the innermost region. */
void jsi_enter_region(const char *name);
void jsi_leave_region(const char *name);
