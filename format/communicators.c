#include "format/communicators.h"

#include "format/numbers.h"
#include "format/writer.h"

void jsi_write_communicator(jsi_buffer *out, const jsi_communicator *communicator) {
    size_t start = jsi_record_begin(out, JSI_RECORD_COMMUNICATOR);
    jsi_put_varint(out, jsi_in_units(communicator->time_ns, JSI_US));
    jsi_put_varint(out, communicator->id);
    jsi_put_varint(out, communicator->size);
    jsi_put_varint(out, communicator->entered);
    for (int i = 0; i < JSI_LATEST_COLLECTIVES; i++) jsi_put_varint(out, communicator->latest_sites[i]);
    jsi_record_end(out, start);
}

void jsi_read_communicator(jsi_cursor *in, jsi_communicator *communicator) {
    communicator->time_ns = jsi_get_time(in, JSI_US);
    communicator->id = jsi_get_u32(in);
    communicator->size = (uint32_t)jsi_get_at_most(in, JSI_MAX_RANKS);
    communicator->entered = jsi_get_at_most(in, JSI_LONGEST_NS);
    for (int i = 0; i < JSI_LATEST_COLLECTIVES; i++)
        communicator->latest_sites[i] = (uint32_t)jsi_get_at_most(in, JSI_MAX_SITES - 1);
}
