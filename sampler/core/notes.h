/* What the recorder has to tell the report. Any thread may add a note. */
#pragma once

#include "base/bytes.h"

enum {
    JSI_NOTE_DATA_LOST = 1,
    JSI_NOTE_ALOUD = 2, /* also printed; not for what every rank of a job would say */
};

/* Only the first note with a given `format` is kept. The text completes "on these ranks, ...". */
JSI_EXPORT __attribute__((format(printf, 2, 3))) void jsi_take_note(unsigned flags, const char *format, ...);

/* For the helper: appends the new notes as records, and prints those that are to be said aloud. */
void jsi_collect_notes(jsi_buffer *out);
void jsi_forget_notes(void);
