/* A rank's summaries on their way to the queue. Quiet epochs merge, finished records wait until they are worth a
 * chunk, and whatever has not reached the log is saved as a tail. No I/O, no clock. */
#pragma once

#include "format/epochs.h"
#include "sampler/output/queue.h"
#include "selector/pace.h"

/* Fill in the first two and zero the rest. */
typedef struct {
    jsi_queue *queue;
    uint64_t max_size_bytes;
    jsi_buffer records; /* finished; marks, notes and rivals are appended here too */
    jsi_epoch_sum open;
    jsi_pace pace;
    uint64_t span_since_ns, logged_at_ns;
    size_t record_bytes;
} jsi_journal;

/* `departure` is the watch's verdict on the epoch. */
void jsi_journal_add(jsi_journal *journal, const jsi_epoch *epoch, double departure);

/* Appends records, such as traffic, that sum up the span since the last call with `consume`. */
typedef void jsi_span_source(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume);

/* Puts all that is known at the state's time into the queue. */
void jsi_journal_save(jsi_journal *journal, jsi_span_source *source, const jsi_state *state, bool last);

void jsi_journal_free(jsi_journal *journal);
