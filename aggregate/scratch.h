/* A temporary file under TMPDIR for rows that do not fit in memory. It is made when first needed, and any thread may
 * use it. Failure is sticky, and shows when it is closed. */
#pragma once

#include "aggregate/team.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    int file, failure;
    uint64_t size_bytes;
} jsi_scratch;

void jsi_scratch_open(jsi_scratch *scratch);

/* Returns where the bytes went. */
uint64_t jsi_scratch_write(jsi_scratch *scratch, const void *bytes, size_t size);
/* False after any failure. */
bool jsi_scratch_read(jsi_scratch *scratch, uint64_t at, void *into, size_t size);

/* All processes of the team call it. False, on all of them, where one could not use its file. */
bool jsi_scratch_close(jsi_scratch *scratch, const jsi_team *team, jsi_error *error);
