/* Temporary files under TMPDIR for rows that do not fit in memory. Each thread writes one of its own, since writes to
 * one file take turns, and any thread may read them. Failure is sticky, and shows when they are closed. */
#pragma once

#include "aggregate/parallel/workers.h"

typedef struct {
    const jsi_workers *workers;
    struct jsi_scratch_file *files; /* by thread, each made when first needed */
    int failure;
} jsi_scratch;

/* Where some bytes went. */
typedef struct {
    uint64_t thread, at, size_bytes;
} jsi_scratch_place;

jsi_scratch jsi_scratch_open(const jsi_workers *workers);

jsi_scratch_place jsi_scratch_write(jsi_scratch *scratch, unsigned thread, const void *bytes, size_t size);
/* False after any failure. */
bool jsi_scratch_read(jsi_scratch *scratch, jsi_scratch_place place, void *into);

/* All processes of the workers call it. False, on all of them, where one could not use a file. */
bool jsi_scratch_close(jsi_scratch *scratch, jsi_error *error);
