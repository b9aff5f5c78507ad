#include "aggregate/devices/kernels.h"

#include "aggregate/devices/operations.h"
#include "aggregate/run/engine.h"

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
    bool estimated;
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
    if (sum->timed < sum->count) jsi_stream_remark(stream, JSI_WARN_DEVICE_UNTIMED);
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
            rank.estimated |= record->epoch.flags & JSI_EPOCH_DEVICES_ESTIMATED;
            if (!(record->epoch.flags & JSI_EPOCH_DEVICES_UNSEEN))
                rank.wall_ns += (double)(record->epoch.end_ns - record->epoch.begin_ns);
            continue;
        }
        const jsi_device_sums *interval = &record->device_sums;
        for (uint32_t i = 0; i < interval->device_count; i++) devices[i].busy_ns += (double)interval->busy_ns[i];
        JSI_EACH (sum, interval->sums) {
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

static jsi_device_work work_of(const jsi_job *job, const char *name, const work_row *row) {
    double time_ns = row->timed_ns > 0 ? row->time_ns : NAN;
    return (jsi_device_work){name,
                             jsi_program_frame(job, row->operation.path),
                             jsi_whole(row->count),
                             jsi_whole(row->bytes),
                             time_ns,
                             time_ns / row->count,
                             .bytes_per_s = row->timed_bytes / jsi_seconds(row->timed_ns)};
}

/* Returns their time. */
static double list_work(const jsi_job *job, const jsi_table *groups, jsi_device_works *list) {
    double all_ns = 0;
    JSI_EACH_ROW (work_row, row, *groups) all_ns += row->time_ns;
    JSI_EACH_ROW (work_row, row, *groups) {
        jsi_operation_kind kind = row->operation.kind;
        bool is_named = kind == JSI_KERNEL || kind == JSI_DEVICE_WAIT;
        jsi_device_work work =
            work_of(job, is_named ? jsi_job_text(job, row->operation.name) : jsi_operation_kind_name(kind), row);
        work.share = row->time_ns / all_ns;
        JSI_APPEND(job, *list, work);
    }
    return all_ns;
}

static void list_all_work(const jsi_job *job, const jsi_table *work, jsi_kernels *result) {
    enum { KERNELS, SHAPES, DIRECTIONS, LINES, GROUPINGS };
    jsi_table by[GROUPINGS] = {group(job, work, by_name), group(job, work, by_shape), group(job, work, by_direction),
                               group(job, work, by_waiting_line)};
    result->kernel_ns = by[KERNELS].count ? list_work(job, &by[KERNELS], &result->kernels) : NAN;
    result->transfer_ns = work->count ? list_work(job, &by[DIRECTIONS], &result->transfers) : NAN;
    result->wait_ns = work->count ? list_work(job, &by[LINES], &result->waits) : NAN;
    JSI_EACH_ROW (work_row, shape, by[SHAPES]) {
        const work_row *row = jsi_table_find(&by[KERNELS], shape->operation.name);
        jsi_device_work *kernel = &result->kernels.items[row - (work_row *)by[KERNELS].items];
        jsi_shape_label label = jsi_label_shape(&shape->operation.shape);
        if (kernel->shapes.count < SHAPES_PER_KERNEL)
            JSI_APPEND(job, kernel->shapes,
                       work_of(job, label.text[0] ? jsi_keep(job, jsi_copy_text(label.text)) : NULL, shape));
    }
    for (int i = 0; i < GROUPINGS; i++) jsi_table_free(&by[i]);
}

static int idlest_first(const void *left, const void *right) {
    const device_row *a = left, *b = right;
    double a_ns = fmax(a->wall_ns - a->busy_ns, 0), b_ns = fmax(b->wall_ns - b->busy_ns, 0);
    if (a_ns != b_ns) return JSI_ORDER(b_ns, a_ns);
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->device, b->device);
}

static void list_devices(const jsi_job *job, jsi_table *devices, jsi_extent extent, jsi_kernels *result) {
    double busy_ns = 0, wall_ns = 0;
    jsi_table health = jsi_find_health(job, jsi_scope_span(job));
    if (!devices->count) {
        JSI_EACH_ROW (jsi_health, each, health)
            jsi_table_add(devices, &(device_row){each->rank, each->device, each->name, each->busy_ns, each->read_ns},
                          1);
        result->estimated = result->idle_from_readings = devices->count;
    }
    jsi_table_sort(devices, idlest_first);
    JSI_EACH_ROW (device_row, row, *devices) {
        if (!isnan(row->busy_ns)) busy_ns += row->busy_ns, wall_ns += row->wall_ns;
        jsi_device_use use = {row->rank,
                              row->device,
                              jsi_host_of(job, row->rank),
                              jsi_job_text(job, row->name),
                              row->busy_ns,
                              row->wall_ns - row->busy_ns,
                              1 - row->busy_ns / row->wall_ns,
                              jsi_health_of(job, &health, row->rank, row->name)};
        if (extent == JSI_WHOLE || result->devices.count < IDLEST_DEVICES) JSI_APPEND(job, result->devices, use);
    }
    jsi_table_free(&health);
    result->seen_share = wall_ns / (double)devices->count / (double)(job->until_ns - job->from_ns);
    result->idle_share = 1 - busy_ns / wall_ns;
}

const jsi_kernels *jsi_find_kernels(const jsi_job *job, jsi_extent extent) {
    jsi_table tables[TABLES] = {JSI_KEYED(work_row, add_work), JSI_LIST(device_row), JSI_LIST(rank_row)};
    jsi_pass pass = {.title = "Device work", .wanted = JSI_WANT(DEVICE_SUMS) | JSI_WANT(EPOCH), .map = map_rank};
    if (jsi_has_devices(job)) jsi_run_pass(job, &pass, tables, TABLES);
    jsi_table_sort(&tables[WORK], longest_first);
    jsi_kernels *result = JSI_RESULT(job, jsi_kernels);
    result->job = job;
    result->recorded = jsi_has_devices(job);
    list_all_work(job, &tables[WORK], result);
    double wall_ns = 0;
    JSI_EACH_ROW (rank_row, rank, tables[RANKS]) wall_ns += rank->wall_ns, result->estimated |= rank->estimated;
    result->wait_share = fmax(result->wait_ns, 0) / wall_ns;
    list_devices(job, &tables[DEVICES], extent, result);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return result;
}
