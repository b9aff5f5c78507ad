/* Finds out who has the rank's core while the rank is kept waiting for it. A zeroed one is ready. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

typedef struct {
    uint32_t contended_epochs, calm_epochs;
    uint64_t next_look_ns, pause_ns;
    uint64_t paid_at_ns; /* when the looks so far will have been paid off */
} jsi_competitors;

/* Now and then during a contended episode, appends a record for each competitor. */
void jsi_competitors_watch(jsi_competitors *competitors, const jsi_epoch *epoch, jsi_buffer *out);
