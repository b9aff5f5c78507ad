/* Reads the events that format/event_writer.h stores. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

/* The distinct calls of a batch. It is kept between batches, and a zeroed one is ready. */
typedef struct {
    JSI_ARRAY(jsi_event) calls;
    JSI_ARRAY(jsi_message) messages;
} jsi_event_codec;

void jsi_event_codec_free(jsi_event_codec *codec);

/* Reads the body of one record. */
void jsi_read_event_batch(jsi_event_codec *codec, jsi_cursor *in, jsi_events *batch, uint32_t rank);
