/* Stores events by the structure of the program. Each distinct call (site, peers, tags, sizes) is spelt out once,
 * a loop is a count and a distance back, and only the times are kept for every event. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "format/records.h"

typedef struct {
    uint32_t start, size; /* its bytes in `spellings` */
    uint32_t last_seen;   /* position in the batch, from 1 */
} jsi_symbol;

/* Working memory, kept between batches. A zeroed one is ready. */
typedef struct {
    jsi_map by_hash;
    JSI_ARRAY(jsi_symbol) symbols;
    JSI_ARRAY(uint32_t) sequence;
    JSI_ARRAY(jsi_event) calls;
    JSI_ARRAY(jsi_message) messages;
    jsi_buffer spellings, steps;
} jsi_event_codec;

void jsi_event_codec_free(jsi_event_codec *codec);

/* Appends one record for at most JSI_MOST_BATCH_EVENTS events with at most JSI_MOST_BATCH_MESSAGES messages. */
void jsi_write_events(jsi_event_codec *codec, jsi_buffer *out, const jsi_events *batch, uint32_t rank);

/* Reads that record's body. */
void jsi_read_events(jsi_event_codec *codec, jsi_cursor *in, jsi_events *batch, uint32_t rank);
