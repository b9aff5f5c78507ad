/* The one error convention: a function that can fail returns false and describes the failure in a jsi_error. */
#pragma once

#include <stdbool.h>

typedef struct {
    char text[512];
} jsi_error;

/* Fills `error`, which may be null, and returns false, so that a caller can `return jsi_fail(...)`. */
__attribute__((format(printf, 2, 3))) bool jsi_fail(jsi_error *error, const char *format, ...);
