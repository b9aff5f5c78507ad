/* Appends records to a chunk's payload. Running out of memory sets the buffer's `failed`. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

void jsi_write_attribute(jsi_buffer *out, const char *key, const char *value);
void jsi_write_module(jsi_buffer *out, const jsi_module *module);
void jsi_write_path(jsi_buffer *out, const jsi_path *path);
void jsi_write_site(jsi_buffer *out, const jsi_site *site);
void jsi_write_epoch(jsi_buffer *out, const jsi_epoch *epoch);
void jsi_write_traffic(jsi_buffer *out, const jsi_traffic *traffic, uint32_t rank);
void jsi_write_mark(jsi_buffer *out, const jsi_mark *mark);
void jsi_write_competitor(jsi_buffer *out, const jsi_competitor *competitor);
void jsi_write_state(jsi_buffer *out, const jsi_state *state);
void jsi_write_note(jsi_buffer *out, const jsi_note *note);
void jsi_write_window(jsi_buffer *out, const jsi_window_record *window);
void jsi_write_edge_counters(jsi_buffer *out, const jsi_edge_counters *counters);

/* `previous_ns` is the time of the window's previous sample in this chunk, or 0 for the first. */
void jsi_write_sample(jsi_buffer *out, const jsi_sample *sample, uint64_t previous_ns);

/* A record is a type, a length and a body. Between these two calls, append the body. */
size_t jsi_record_begin(jsi_buffer *out, jsi_record_type type);
void jsi_record_end(jsi_buffer *out, size_t body_start);
