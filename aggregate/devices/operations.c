#include "aggregate/devices/operations.h"

#include "aggregate/symbols/binary.h"
#include "base/text.h"

#include <inttypes.h>

static void define(jsi_stream *stream, const jsi_operation *operation, jsi_table *operations) {
    if (jsi_table_find(operations, operation->id)) return;
    char *name = jsi_readable_name(operation->name);
    *(jsi_known_operation *)jsi_table_row(operations, operation->id) =
        (jsi_known_operation){.key = operation->id,
                              .kind = operation->kind,
                              .device = operation->device,
                              .name = jsi_stream_text_key(stream, name),
                              .device_name = jsi_stream_text_key(stream, operation->device_name),
                              .path = jsi_stream_path_key(stream, operation->path),
                              .shape = operation->shape};
    free(name);
}

jsi_table jsi_read_operations(jsi_stream *stream) {
    jsi_table operations = JSI_KEYED(jsi_known_operation, jsi_keep_first);
    uint64_t from_ns = stream->from_ns;
    uint32_t wanted = stream->wanted;
    jsi_stream_start_at(stream, 0);
    jsi_stream_rewind(stream, JSI_WANT(OPERATION));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) define(stream, &record->operation, &operations);
    jsi_stream_start_at(stream, from_ns);
    jsi_stream_rewind(stream, wanted);
    return operations;
}

const jsi_known_operation *jsi_operation_by_id(jsi_stream *stream, const jsi_table *operations, uint32_t id) {
    const jsi_known_operation *found = jsi_table_find(operations, id);
    if (!found) jsi_stream_remark(stream, JSI_WARN_DEVICE_NAMES_LOST);
    return found;
}

const char *jsi_operation_kind_name(jsi_operation_kind kind) {
    static const char *const names[JSI_OPERATION_KINDS] = {"kernel", "to_device", "from_device", "on_device", "wait"};
    return names[kind];
}

static void append_sizes(jsi_shape_label *label, const char *before, const uint64_t sizes[JSI_DIMENSIONS]) {
    int count = JSI_DIMENSIONS;
    while (count > 1 && sizes[count - 1] <= 1) count--;
    for (int i = 0; i < count && sizes[0]; i++) {
        size_t used = strlen(label->text);
        jsi_print(label->text + used, sizeof label->text - used, "%s%" PRIu64, i ? "x" : before, sizes[i]);
    }
}

jsi_shape_label jsi_label_shape(const jsi_shape *shape) {
    jsi_shape_label label = {""};
    append_sizes(&label, "", shape->items);
    append_sizes(&label, " in ", shape->block);
    return label;
}
