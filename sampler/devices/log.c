#include "sampler/devices/log.h"

#include <math.h>

enum {
    /* Past the first, new operations lose their shape. Past the second, only their kind and device are left. */
    MAX_WITH_SHAPE = JSI_MAX_OPERATIONS / 2,
    MAX_WITH_NAME = JSI_MAX_OPERATIONS - JSI_MAX_DEVICES * JSI_OPERATION_KINDS,
    /* Queues report in turns, so one's work is set against this much of the others'. */
    MAX_BUSY_SPANS = 4096,
    /* The longest name that is kept, so that all definitions fit in a chunk. */
    NAME_BYTES = 200,
};
/* A span lasts this share of the run so far. One that a change of speed ends may be this many times shorter. */
static const double SPAN_SHARE = 1.0 / 256, EARLY_END = 16;
/* A change of speed is worth a span of its own when it amounts to this share of the epoch. */
static const double NOTABLE_CHANGE = 0.2;

static uint64_t key_of(const jsi_operation *operation) {
    uint64_t origin = (uint64_t)operation->path << 32 | operation->device << 8 | operation->kind;
    return jsi_hash_bytes(&operation->shape, sizeof operation->shape, jsi_hash_text(operation->name, origin));
}

uint32_t jsi_device_log_number(jsi_device_log *book, const jsi_operation *operation) {
    jsi_operation kept = *operation;
    uint64_t found = jsi_map_get(&book->ids, key_of(&kept));
    if (!found && book->operations.count >= MAX_WITH_SHAPE) {
        book->lost_shapes = true;
        kept.shape = (jsi_shape){0};
        found = jsi_map_get(&book->ids, key_of(&kept));
    }
    if (!found && book->operations.count >= MAX_WITH_NAME) {
        book->lost_names = true;
        kept.name = "(other)";
        kept.path = JSI_PATH_PARTIAL;
        found = jsi_map_get(&book->ids, key_of(&kept));
    }
    if (found) return (uint32_t)found - 1;
    kept.id = (uint32_t)book->operations.count;
    size_t length = strnlen(kept.name, NAME_BYTES);
    char *name = calloc(length + 1, 1);
    if (name) memcpy(name, kept.name, length);
    if (!name || !JSI_RESERVE(book->operations, kept.id + 1) || !jsi_map_put(&book->ids, key_of(&kept), kept.id + 1)) {
        free(name);
        return JSI_MAX_OPERATIONS;
    }
    kept.name = name;
    book->operations.items[book->operations.count++] = (jsi_logged_operation){.operation = kept};
    return kept.id;
}

/* Returns how much of the span the device was not yet known to be busy. */
static uint64_t add_busy_span(jsi_busy_spans *spans, jsi_busy_span span) {
    if (spans->count == MAX_BUSY_SPANS) {
        spans->count /= 2;
        memmove(spans->items, spans->items + spans->count, spans->count * sizeof span);
    }
    if (!JSI_RESERVE(*spans, spans->count + 1)) return span.end_ns - span.begin_ns;
    size_t end = spans->count;
    while (end && spans->items[end - 1].begin_ns > span.end_ns) end--;
    size_t first = end;
    uint64_t known_ns = 0;
    for (; first && spans->items[first - 1].end_ns >= span.begin_ns; first--) {
        jsi_busy_span met = spans->items[first - 1];
        known_ns += met.end_ns - met.begin_ns;
        span = (jsi_busy_span){JSI_MIN(span.begin_ns, met.begin_ns), JSI_MAX(span.end_ns, met.end_ns)};
    }
    memmove(spans->items + first + 1, spans->items + end, (spans->count - end) * sizeof span);
    spans->count = spans->count + 1 - (end - first);
    spans->items[first] = span;
    return span.end_ns - span.begin_ns - known_ns;
}

void jsi_device_log_add(jsi_device_log *book, const jsi_device_event *work) {
    if (work->operation >= book->operations.count) return;
    jsi_logged_operation *logged = &book->operations.items[work->operation];
    logged->in_epoch.count++;
    logged->in_epoch.bytes += work->bytes;
    if (!work->end_ns || work->end_ns < work->begin_ns) return;
    logged->in_epoch.timed++;
    logged->in_epoch.time_ns += work->end_ns - work->begin_ns;
    if (logged->operation.kind == JSI_DEVICE_WAIT) return;
    uint32_t device = logged->operation.device;
    book->epoch_busy_ns[device] += add_busy_span(&book->busy[device], (jsi_busy_span){work->begin_ns, work->end_ns});
}

static void write_span(jsi_device_log *book, jsi_buffer *out) {
    book->span.sums.count = 0;
    JSI_EACH (logged, book->operations) {
        logged->in_span.operation = logged->operation.id;
        if (logged->in_span.count && !JSI_TRY_PUSH(book->span.sums, logged->in_span)) out->failed = true;
    }
    if (book->span.sums.count) jsi_write_device_sums(out, &book->span);
}

static void finish_span(jsi_device_log *book) {
    write_span(book, &book->finished);
    JSI_EACH (logged, book->operations) logged->in_span = (jsi_operation_sum){0};
    book->span = (jsi_device_sums){book->span.end_ns, book->span.end_ns, .sums = book->span.sums};
}

static double change_of_speed_ns(const jsi_device_log *book) {
    double change_ns = 0;
    JSI_EACH (logged, book->operations) {
        const jsi_operation_sum *now = &logged->in_epoch, *before = &logged->in_span;
        if (logged->operation.kind != JSI_KERNEL || !before->timed) continue;
        change_ns += (double)now->time_ns - (double)now->timed * (double)before->time_ns / (double)before->timed;
    }
    return fabs(change_ns);
}

static void add_epoch_to_span(jsi_device_log *book) {
    JSI_EACH (logged, book->operations) {
        logged->in_span.count += logged->in_epoch.count;
        logged->in_span.bytes += logged->in_epoch.bytes;
        logged->in_span.timed += logged->in_epoch.timed;
        logged->in_span.time_ns += logged->in_epoch.time_ns;
        logged->in_epoch = (jsi_operation_sum){0};
    }
    for (uint32_t device = 0; device < JSI_MAX_DEVICES; device++) {
        if (!book->epoch_busy_ns[device]) continue;
        book->span.device_count = JSI_MAX(book->span.device_count, device + 1);
        book->span.busy_ns[device] += book->epoch_busy_ns[device];
        book->epoch_busy_ns[device] = 0;
    }
}

void jsi_device_log_close_epoch(jsi_device_log *book, uint64_t begin_ns, uint64_t end_ns, uint64_t room_bytes) {
    jsi_device_sums *span = &book->span;
    double used_share = (double)(book->taken_bytes + book->finished.count) / (double)room_bytes;
    double shortest_ns = (double)end_ns * fmax(SPAN_SHARE / EARLY_END, used_share * used_share);
    if ((double)(span->end_ns - span->begin_ns) >= shortest_ns &&
        change_of_speed_ns(book) > NOTABLE_CHANGE * (double)(end_ns - begin_ns))
        finish_span(book);
    if (span->begin_ns == span->end_ns) span->begin_ns = begin_ns;
    span->end_ns = end_ns;
    add_epoch_to_span(book);
    if ((double)(end_ns - span->begin_ns) >= fmax(shortest_ns, (double)end_ns * SPAN_SHARE)) finish_span(book);
}

/* Definitions go twice, so that damage to one chunk does not leave the sums after it nameless. */
void jsi_device_log_summarise(jsi_device_log *book, jsi_buffer *out, bool consume) {
    if (consume) finish_span(book);
    for (size_t id = book->sent_twice; id < book->operations.count; id++)
        jsi_write_operation(out, &book->operations.items[id].operation);
    jsi_put_bytes(out, book->finished.items, book->finished.count);
    out->failed |= book->finished.failed;
    write_span(book, out);
    if (!consume) return;
    book->sent_twice = book->sent;
    book->sent = book->operations.count;
    book->taken_bytes += book->finished.count;
    jsi_buffer_clear(&book->finished);
}

void jsi_device_log_free(jsi_device_log *book) {
    JSI_EACH (logged, book->operations) free((char *)logged->operation.name);
    for (size_t device = 0; device < JSI_MAX_DEVICES; device++) free(book->busy[device].items);
    free(book->operations.items);
    free(book->span.sums.items);
    free(book->finished.items);
    jsi_map_free(&book->ids);
    *book = (jsi_device_log){0};
}
