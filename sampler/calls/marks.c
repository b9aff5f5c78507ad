#include "sampler/calls/marks.h"

#include "format/writer.h"
#include "sampler/core/process.h"

enum { MAX_WAITING_MARKS = 256 };

static jsi_mark marks[MAX_WAITING_MARKS];
static uint32_t marks_set, marks_collected;

void jsi_set_mark(uint64_t number) {
    if (marks_set - JSI_ACQUIRE(marks_collected) == MAX_WAITING_MARKS) return;
    marks[marks_set % MAX_WAITING_MARKS] = (jsi_mark){number, jsi_now_ns() - jsi_self.origin_ns};
    JSI_RELEASE(marks_set, marks_set + 1);
}

void jsi_collect_marks(jsi_buffer *out) {
    for (uint32_t end = JSI_ACQUIRE(marks_set); marks_collected != end;
         JSI_RELEASE(marks_collected, marks_collected + 1))
        jsi_write_mark(out, &marks[marks_collected % MAX_WAITING_MARKS]);
}
