#include "aggregate/devices/kernels.h"

#include "aggregate/devices/operations.h"
#include "aggregate/run/engine.h"

#include <math.h>

enum { WORK, DEVICES, RANKS, TABLES };
enum { SHAPES_PER_KERNEL = 8, IDLEST_DEVICES = 8 };

typedef struct {
    uint64_t key;
    jsi_known_operation operation; /* the costliest of those in it */
    double count, bytes, time_ns;
    double timed_bytes, timed_ns;
} work_row;

typedef struct {
    uint32_t rank, device;
    uint64_t name;
    double busy_ns, wall_ns;
} device_row;

typedef struct {
    double wall_ns;
} rank_row;

static void add_work(void *into, const void *from) {
    work_row *sum = into;
    const work_row *more = from;
    if (!sum->operation.name) sum->operation = more->operation;
    sum->count += more->count;
    sum->bytes += more->bytes;
    sum->time_ns += more->time_ns;
    sum->timed_bytes += more->timed_bytes;
    sum->timed_ns += more->timed_ns;
}

static void add_sum(jsi_stream *stream, const jsi_known_operation *operation, const jsi_operation_sum *sum,
                    jsi_table *work) {
    work_row row = {jsi_hash_pair(jsi_launch_key(operation) + operation->kind, operation->path),
                    *operation,
                    (double)sum->count,
                    (double)sum->bytes,
                    jsi_operation_ns(sum),
                    (double)sum->bytes * (double)sum->timed / (double)JSI_MAX(sum->count, 1),
                    (double)sum->time_ns};
    if (sum->timed < sum->count)
        jsi_stream_remark(stream, false, "some device work was counted but not timed, so its time is an estimate");
    jsi_table_add(work, &row, 1);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_table operations = jsi_read_operations(stream);
    device_row devices[JSI_MAX_DEVICES] = {0};
    rank_row rank = {0};
    (void)context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        /* Epochs leave out the time that was stopped or lost, of which it is not known that a device was idle. */
        if (record->type == JSI_RECORD_EPOCH) {
            rank.wall_ns += (double)(record->epoch.end_ns - record->epoch.begin_ns);
            continue;
        }
        const jsi_device_sums *stretch = &record->device_sums;
        for (uint32_t i = 0; i < stretch->device_count; i++) devices[i].busy_ns += (double)stretch->busy_ns[i];
        JSI_EACH (sum, stretch->sums) {
            const jsi_known_operation *operation = jsi_operation_by_id(stream, &operations, sum->operation);
            if (!operation) continue;
            add_sum(stream, operation, sum, &out[WORK]);
            if (operation->kind != JSI_DEVICE_WAIT) devices[operation->device].name = operation->device_name;
        }
    }
    for (uint32_t i = 0; i < JSI_MAX_DEVICES; i++) {
        device_row row = {stream->rank->rank, i, devices[i].name, fmin(devices[i].busy_ns, rank.wall_ns), rank.wall_ns};
        if (row.name) jsi_table_add(&out[DEVICES], &row, 1);
    }
    if (operations.count) jsi_table_add(&out[RANKS], &rank, 1);
    jsi_table_free(&operations);
}

static int longest_first(const void *left, const void *right) {
    const work_row *a = left, *b = right;
    return a->time_ns != b->time_ns ? JSI_ORDER(b->time_ns, a->time_ns) : JSI_ORDER(a->key, b->key);
}

static uint64_t by_name(const jsi_job *job, const jsi_known_operation *operation) {
    return (void)job, operation->kind == JSI_KERNEL ? operation->name : 0;
}

static uint64_t by_shape(const jsi_job *job, const jsi_known_operation *operation) {
    return (void)job, operation->kind == JSI_KERNEL ? jsi_launch_key(operation) : 0;
}

static uint64_t by_direction(const jsi_job *job, const jsi_known_operation *operation) {
    return (void)job, operation->kind == JSI_DEVICE_WAIT ? 0 : operation->kind;
}

static uint64_t by_waiting_line(const jsi_job *job, const jsi_known_operation *operation) {
    if (operation->kind != JSI_DEVICE_WAIT) return 0;
    const jsi_frame *frame = jsi_program_frame(job, operation->path);
    return jsi_hash_pair(operation->name, frame ? frame->function_key + (uint64_t)frame->line : 0);
}

/* Sums the rows that have one key, leaving out those whose key is 0. */
static jsi_table group(const jsi_job *job, const jsi_table *work,
                       uint64_t (*key_of)(const jsi_job *, const jsi_known_operation *)) {
    jsi_table groups = JSI_KEYED(work_row, add_work);
    JSI_EACH_ROW (work_row, row, *work) {
        uint64_t key = key_of(job, &row->operation);
        if (key) add_work(jsi_table_row(&groups, key), row);
    }
    jsi_table_sort(&groups, longest_first);
    return groups;
}

static json_t *work_json(const char *key, json_t *title, const work_row *row) {
    bool timed = row->timed_ns > 0;
    return json_pack("{s:o, s:o, s:o, s:o}", key, title, "count", jsi_json_whole(row->count), "time_s",
                     jsi_json_seconds(timed ? row->time_ns : NAN), "mean_s",
                     jsi_json_seconds(timed ? row->time_ns / row->count : NAN));
}

static json_t *with_origin(const jsi_job *job, const work_row *row, json_t *object) {
    const jsi_frame *frame = jsi_program_frame(job, row->operation.path);
    jsi_set(object, "function", jsi_json_text(frame ? frame->function : NULL));
    jsi_set(object, "location", jsi_json_location(frame));
    return object;
}

static double time_of(const jsi_table *rows) {
    double time_ns = 0;
    JSI_EACH_ROW (work_row, row, *rows) time_ns += row->time_ns;
    return time_ns;
}

static void add_kernels(const jsi_job *job, const jsi_table *work, json_t *result) {
    jsi_table kernels = group(job, work, by_name), shapes = group(job, work, by_shape);
    json_t *rows = json_array();
    double all_ns = time_of(&kernels);
    JSI_EACH_ROW (work_row, kernel, kernels) {
        json_t *row =
            with_origin(job, kernel, work_json("name", jsi_json_text(jsi_job_text(job, kernel->key)), kernel));
        jsi_set(row, "share", jsi_json_number(kernel->time_ns / all_ns));
        jsi_set(row, "shapes", json_array());
        jsi_append(rows, row);
    }
    JSI_EACH_ROW (work_row, shape, shapes) {
        const work_row *kernel = jsi_table_find(&kernels, shape->operation.name);
        json_t *list = json_object_get(json_array_get(rows, (size_t)(kernel - (work_row *)kernels.items)), "shapes");
        jsi_shape_label label = jsi_label_shape(&shape->operation.shape);
        if (json_array_size(list) < SHAPES_PER_KERNEL)
            jsi_append(list, work_json("shape", jsi_json_text(label.text[0] ? label.text : NULL), shape));
    }
    jsi_set(result, "kernel_s", jsi_json_seconds(kernels.count ? all_ns : NAN));
    jsi_set(result, "kernels", rows);
    jsi_table_free(&kernels);
    jsi_table_free(&shapes);
}

static void add_transfers(const jsi_job *job, const jsi_table *work, json_t *result) {
    jsi_table directions = group(job, work, by_direction);
    json_t *rows = json_array();
    JSI_EACH_ROW (work_row, sum, directions) {
        json_t *row = work_json("direction", json_string(jsi_operation_kind_name(sum->operation.kind)), sum);
        jsi_set(row, "bytes", jsi_json_whole(sum->bytes));
        jsi_set(row, "bytes_per_s", jsi_json_number(sum->timed_bytes / jsi_seconds(sum->timed_ns)));
        jsi_append(rows, with_origin(job, sum, row));
    }
    jsi_set(result, "transfer_s", jsi_json_seconds(work->count ? time_of(&directions) : NAN));
    jsi_set(result, "transfers", rows);
    jsi_table_free(&directions);
}

static void add_waits(const jsi_job *job, const jsi_table *work, const jsi_table *ranks, json_t *result) {
    jsi_table lines = group(job, work, by_waiting_line);
    json_t *rows = json_array();
    double wall_ns = 0;
    JSI_EACH_ROW (rank_row, rank, *ranks) wall_ns += rank->wall_ns;
    JSI_EACH_ROW (work_row, line, lines)
        jsi_append(rows, with_origin(job, line,
                                     work_json("call", jsi_json_text(jsi_job_text(job, line->operation.name)), line)));
    jsi_set(result, "wait_s", jsi_json_seconds(work->count ? time_of(&lines) : NAN));
    jsi_set(result, "wait_share", jsi_json_number(time_of(&lines) / wall_ns));
    jsi_set(result, "waits", rows);
    jsi_table_free(&lines);
}

static int idlest_first(const void *left, const void *right) {
    const device_row *a = left, *b = right;
    double a_ns = a->wall_ns - a->busy_ns, b_ns = b->wall_ns - b->busy_ns;
    if (a_ns != b_ns) return JSI_ORDER(b_ns, a_ns);
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->device, b->device);
}

static json_t *device_json(const jsi_job *job, const device_row *device) {
    json_t *row = json_object();
    jsi_set(row, "rank", jsi_json_count(device->rank));
    jsi_set(row, "host", jsi_json_text(jsi_host_name(job, jsi_job_rank(job, device->rank))));
    jsi_set(row, "device", jsi_json_count(device->device));
    jsi_set(row, "name", jsi_json_text(jsi_job_text(job, device->name)));
    jsi_set(row, "busy_s", jsi_json_seconds(device->busy_ns));
    jsi_set(row, "idle_s", jsi_json_seconds(device->wall_ns - device->busy_ns));
    jsi_set(row, "idle_share", jsi_json_number(1 - device->busy_ns / device->wall_ns));
    return row;
}

static void add_devices(const jsi_job *job, jsi_table *devices, jsi_extent extent, json_t *result) {
    json_t *rows = json_array();
    double busy_ns = 0, wall_ns = 0;
    jsi_table_sort(devices, idlest_first);
    JSI_EACH_ROW (device_row, device, *devices) {
        busy_ns += device->busy_ns;
        wall_ns += device->wall_ns;
        if (extent == JSI_WHOLE || json_array_size(rows) < IDLEST_DEVICES) jsi_append(rows, device_json(job, device));
    }
    jsi_set(result, "idle_share", jsi_json_number(1 - busy_ns / wall_ns));
    jsi_set(result, "devices", rows);
}

json_t *jsi_kernels(jsi_job *job, jsi_extent extent) {
    jsi_table tables[TABLES] = {JSI_KEYED(work_row, add_work), JSI_LIST(device_row), JSI_LIST(rank_row)};
    jsi_pass pass = {.title = "Device work", .wanted = JSI_WANT(DEVICE_SUMS) | JSI_WANT(EPOCH), .map = map_rank};
    if (jsi_has_devices(job)) jsi_run_pass(job, &pass, tables, TABLES);
    jsi_table_sort(&tables[WORK], longest_first);
    json_t *result = json_pack("{s:b}", "recorded", jsi_has_devices(job));
    add_kernels(job, &tables[WORK], result);
    add_transfers(job, &tables[WORK], result);
    add_waits(job, &tables[WORK], &tables[RANKS], result);
    add_devices(job, &tables[DEVICES], extent, result);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return result;
}
