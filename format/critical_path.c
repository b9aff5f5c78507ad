#include "format/critical_path.h"

#include "format/numbers.h"
#include "format/writer.h"

void jsi_write_path_clock(jsi_buffer *out, const jsi_path_clock *clock) {
    size_t start = jsi_record_begin(out, JSI_RECORD_PATH_CLOCK);
    jsi_put_varint(out, jsi_in_units(clock->time_ns, JSI_US));
    for (int i = 0; i < JSI_MEASURES; i++) {
        jsi_put_varint(out, jsi_in_units(clock->path_ns[i], JSI_US));
        jsi_put_varint(out, jsi_in_units(clock->own_ns[i], JSI_US));
    }
    jsi_put_varint(out, clock->followed);
    jsi_put_varint(out, clock->missed);
    jsi_record_end(out, start);
}

void jsi_read_path_clock(jsi_cursor *in, jsi_path_clock *clock) {
    clock->time_ns = jsi_get_time(in, JSI_US);
    for (int i = 0; i < JSI_MEASURES; i++) {
        clock->path_ns[i] = jsi_get_time(in, JSI_US);
        clock->own_ns[i] = jsi_get_time(in, JSI_US);
    }
    clock->followed = jsi_get_varint(in);
    clock->missed = jsi_get_varint(in);
}
