#include "format/regions.h"

#include "format/numbers.h"
#include "format/writer.h"

void jsi_write_region_use(jsi_buffer *out, const jsi_region_use *use) {
    const uint64_t fields[] = {jsi_in_units(use->begin_ns, JSI_US),
                               jsi_in_units(jsi_minus_or_zero(use->end_ns, use->begin_ns), JSI_US),
                               use->region,
                               use->site,
                               use->count,
                               use->time_ns,
                               use->main_ns,
                               use->is_open};
    size_t start = jsi_record_begin(out, JSI_RECORD_REGION_USE);
    for (size_t i = 0; i < JSI_COUNT(fields); i++) jsi_put_varint(out, fields[i]);
    jsi_record_end(out, start);
}

void jsi_read_region_use(jsi_cursor *in, jsi_region_use *use) {
    jsi_get_span(in, &use->begin_ns, &use->end_ns);
    use->region = jsi_get_u32(in);
    use->site = (uint32_t)jsi_get_at_most(in, JSI_MAX_SITES - 1);
    use->count = jsi_get_at_most(in, JSI_LONGEST_NS);
    use->time_ns = jsi_get_at_most(in, JSI_LONGEST_NS);
    use->main_ns = jsi_get_at_most(in, JSI_LONGEST_NS);
    use->is_open = jsi_get_varint(in) & 1;
}
