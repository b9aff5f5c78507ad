/* Where libjsi-malloc, which stands in front of the program's allocator in every process, meets libjsi-memory, which
 * is loaded only into a process that is recorded. */
#pragma once

#include "base/basics.h"

typedef struct {
    size_t unsampled_bytes; /* that the thread may still allocate before it calls the recorder */
    uint64_t random;        /* 0 until the recorder has met the thread */
    uint8_t level;          /* at which `unsampled_bytes` was drawn */
    bool busy;              /* inside the recorder, whose own allocations do not count */
} jsi_allocating_thread;

/* All keep errno. `caller` is the return address of the program's call. */
typedef struct {
    void (*allocated)(jsi_allocating_thread *thread, void *block, size_t size, void *caller);
    /* Returns what `restore` needs if the block turns out to live on. */
    uint64_t (*freeing)(jsi_allocating_thread *thread, void *block);
    void (*restore)(jsi_allocating_thread *thread, void *block, uint64_t entry);
    void (*mapped)(jsi_allocating_thread *thread, void *start, size_t size, void *caller);
    /* Returns whether any of it was a recorded mapping. */
    bool (*unmapping)(jsi_allocating_thread *thread, void *start, size_t size, void *caller);
} jsi_heap_hooks;

enum { JSI_FILTER_BITS = 18 };

typedef struct {
    const jsi_heap_hooks *hooks; /* null while nothing is recorded */
    void *next_malloc;
    jsi_allocating_thread *(*calling_thread)(void);
    /* How many sampled blocks share each slot. Most calls of free find 0 and go no further. */
    uint8_t filter[1 << JSI_FILTER_BITS];
} jsi_heap_junction;

/* Weak, since it exists only under --memory. */
extern JSI_EXPORT jsi_heap_junction jsi_heap __attribute__((weak));

/* Neighbouring blocks get neighbouring slots, so the filter costs the cache little. */
JSI_INLINE size_t jsi_filter_slot(uintptr_t block) { return (block >> 4 ^ block >> 20) % (1 << JSI_FILTER_BITS); }
