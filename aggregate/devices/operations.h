/* One rank's device operations, by the ids in its records. For use inside a map. */
#pragma once

#include "aggregate/run/stream.h"

typedef struct {
    uint64_t key; /* its id */
    jsi_operation_kind kind;
    uint32_t device;
    uint64_t name, device_name, path; /* keys in the catalog */
    jsi_shape shape;
} jsi_known_operation;

/* Returns a keyed table, which the caller frees, and starts the stream over. */
jsi_table jsi_read_operations(jsi_stream *stream);

/* Null, with a warning for the report, where the definition is lost. */
const jsi_known_operation *jsi_operation_by_id(jsi_stream *stream, const jsi_table *operations, uint32_t id);

/* The same on all ranks for one kernel in one shape. */
static inline uint64_t jsi_launch_key(const jsi_known_operation *operation) {
    return jsi_hash_bytes(&operation->shape, sizeof operation->shape, operation->name);
}

/* Launches whose times are not known are taken to be like the others. */
static inline double jsi_operation_ns(const jsi_operation_sum *sum) {
    return sum->timed ? (double)sum->time_ns * (double)sum->count / (double)sum->timed : 0;
}

/* `to_device` and so on. */
const char *jsi_operation_kind_name(jsi_operation_kind kind);

/* `1024x1024 in 16x16`, or empty where it is not known. */
typedef struct {
    char text[140];
} jsi_shape_label;
jsi_shape_label jsi_label_shape(const jsi_shape *shape);
