#include "sampler/core/notes.h"

#include "base/say.h"
#include "format/writer.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_NOTES = 24, NOTE_BYTES = 400 };

static struct {
    const char *format; /* claims the place */
    bool ready, collected;
    unsigned flags;
    char text[NOTE_BYTES];
} notes[MAX_NOTES];

void jsi_take_note(unsigned flags, const char *format, ...) {
    for (size_t i = 0; i < MAX_NOTES; i++) {
        const char *holder = JSI_LOAD(notes[i].format);
        if (!holder &&
            __atomic_compare_exchange_n(&notes[i].format, &holder, format, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            va_list arguments;
            va_start(arguments, format);
            vsnprintf(notes[i].text, NOTE_BYTES, format, arguments);
            va_end(arguments);
            notes[i].flags = flags;
            JSI_RELEASE(notes[i].ready, true);
            return;
        }
        if (holder == format) return;
    }
}

void jsi_collect_notes(jsi_buffer *out) {
    for (size_t i = 0; i < MAX_NOTES && JSI_ACQUIRE(notes[i].ready); i++) {
        if (notes[i].collected) continue;
        notes[i].collected = true;
        jsi_write_note(out, &(jsi_note){notes[i].flags & JSI_NOTE_DATA_LOST, notes[i].text});
        if (notes[i].flags & JSI_NOTE_ALOUD) jsi_say("warning: %s", notes[i].text);
    }
}

void jsi_forget_notes(void) { memset(notes, 0, sizeof notes); }
