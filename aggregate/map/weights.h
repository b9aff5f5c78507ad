/* A thread is not sampled while it waits for a core or sleeps in MPI. This gives that time back to the main thread's
 * samples, window by window, so that a flame graph has as much time in MPI as the rank's epochs have. */
#pragma once

#include "aggregate/run/stream.h"

typedef struct {
    jsi_span span;
    double mpi_share;
} jsi_epoch_share;

typedef struct {
    jsi_window_record window;
    JSI_ARRAY(jsi_sample) samples; /* one with the path JSI_PATH_WHOLE may stand for time of which none was taken */

    jsi_stream *stream;
    const jsi_record *next;
    JSI_ARRAY(jsi_epoch_share) epochs;
    size_t first_epoch;
} jsi_weighed_windows;

/* Starts the stream over. */
jsi_weighed_windows jsi_start_weighing(jsi_stream *stream);

/* Fills in `window` and `samples`. At the end it frees everything, and returns false. */
bool jsi_weigh_next_window(jsi_weighed_windows *windows);
