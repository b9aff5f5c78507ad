/* How runs of different sizes compare with the smallest, and what stops scaling. */
#pragma once

#include "aggregate/result.h"

typedef enum {
    JSI_SCALING_GUESSED,
    JSI_SCALING_STRONG, /* the same problem on more ranks */
    JSI_SCALING_WEAK,   /* the same work on each rank */
} jsi_scaling_kind;

/* Sorts `jobs` by size. Null where all have one size. */
json_t *jsi_scaling(jsi_job **jobs, size_t count, jsi_scaling_kind kind, jsi_error *error);
