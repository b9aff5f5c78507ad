#include "format/locks.h"

#include "format/numbers.h"
#include "format/writer.h"

void jsi_write_lock_wait(jsi_buffer *out, const jsi_lock_wait *wait) {
    const uint64_t fields[] = {jsi_in_units(wait->time_ns, JSI_US), jsi_in_units(wait->weight_ns, JSI_US), wait->thread,
                               wait->path, wait->is_join};
    size_t start = jsi_record_begin(out, JSI_RECORD_LOCK_WAIT);
    for (size_t i = 0; i < JSI_COUNT(fields); i++) jsi_put_varint(out, fields[i]);
    jsi_record_end(out, start);
}

void jsi_read_lock_wait(jsi_cursor *in, jsi_lock_wait *wait) {
    wait->time_ns = jsi_get_time(in, JSI_US);
    wait->weight_ns = jsi_get_time(in, JSI_US);
    wait->thread = jsi_get_u32(in);
    wait->path = jsi_get_u32(in);
    wait->is_join = jsi_get_varint(in) & 1;
}
