/* What JSI uses of version 4 of NCCL's interface for profilers. NCCL has it from 2.27 on, as has RCCL, and installs no
 * header for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { JSI_NCCL_COLLECTIVE = 1 << 1, JSI_NCCL_MESSAGE = 1 << 2, JSI_NCCL_CHANNEL = 1 << 6 };

typedef struct {
    uint8_t type;
    void *parent;
    int rank;
    union {
        struct {
            uint64_t number_by_function;
            const char *function;
            const void *sent, *received;
            size_t count;
            int root;
            const char *datatype;
        } collective;
        struct {
            const char *function;
            const void *buffer;
            const char *datatype;
            size_t count;
            int peer;
        } message;
    };
} jsi_nccl_event;

/* Each returns 0 for success. */
typedef struct {
    const char *name;
    int (*init)(void **context, int *wanted_events, const char *name, uint64_t hash, int host_count, int size, int rank,
                void *logger);
    int (*start_event)(void *context, void **handle, const jsi_nccl_event *event);
    int (*stop_event)(void *handle);
    int (*record_state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
} jsi_nccl_profiler;
