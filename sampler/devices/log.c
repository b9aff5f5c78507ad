#include "sampler/devices/log.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    /* Past the first, new operations lose their shape. Past the second, only their kind and device are left. */
    MAX_WITH_SHAPE = JSI_MAX_OPERATIONS / 2,
    MAX_WITH_NAME = JSI_MAX_OPERATIONS - JSI_MAX_DEVICES * JSI_OPERATION_KINDS,
    /* Queues report in turns, so one's work is set against this much of the others'. */
    MAX_BUSY_SPANS = 4096,
    /* Once names take the first, further ones are cut to the second, so that all definitions fit in a chunk. */
    ROOM_FOR_NAMES = 300 << 10,
    SHORT_NAME_BYTES = 120,
};
/* A span lasts this share of the run so far. One that a change of speed ends may be this many times shorter. */
static const double SPAN_SHARE = 1.0 / 256, EARLY_END = 16;
/* A change of speed is worth a span of its own when it amounts to this share of the epoch. */
static const double NOTABLE_CHANGE = 0.2;

static uint64_t key_of(const jsi_operation *operation) {
    uint64_t origin = (uint64_t)operation->path << 32 | operation->device << 8 | operation->kind;
    return jsi_hash_bytes(&operation->shape, sizeof operation->shape, jsi_hash_text(operation->name, origin));
}

/* One that is cut ends in a hash of the whole, so that two stay two. */
static char *copy_name(jsi_device_log *book, const char *name) {
    size_t size = JSI_MIN(strlen(name) + 1, book->name_bytes < ROOM_FOR_NAMES ? JSI_MAX_TEXT_BYTES : SHORT_NAME_BYTES);
    char *copy = malloc(size);
    const size_t mark_bytes = sizeof "#12345678";
    if (copy && !jsi_print(copy, size, "%s", name))
        jsi_print(copy + size - mark_bytes, mark_bytes, "#%08" PRIx32, (uint32_t)jsi_hash_text(name, 0));
    book->name_bytes += size;
    return copy;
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
    char *name = copy_name(book, kept.name);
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

/* The epoch in which a moment lies, or the nearest that is open. */
static size_t epoch_at(const jsi_device_log *book, uint64_t time_ns) {
    size_t epoch = book->closed;
    while (epoch > book->retired && time_ns <= book->epochs[(epoch - 1) % JSI_OPEN_EPOCHS].end_ns) epoch--;
    return epoch % JSI_OPEN_EPOCHS;
}

static bool has_pauses(const jsi_device_log *book) {
    return book->is_paused || book->switched_ns > book->epochs[book->retired % JSI_OPEN_EPOCHS].begin_ns;
}

/* A window's work may end in the pause after it, but must stay with the window. */
void jsi_device_log_add(jsi_device_log *book, const jsi_device_event *work) {
    if (work->operation >= book->operations.count) return;
    jsi_logged_operation *logged = &book->operations.items[work->operation];
    bool by_end = work->end_ns && (logged->operation.kind == JSI_DEVICE_WAIT || !has_pauses(book));
    size_t epoch = epoch_at(book, by_end ? work->end_ns : work->launched_ns);
    jsi_operation_sum *sum = &logged->in_epochs[epoch];
    sum->count++;
    sum->bytes += work->bytes;
    if (!work->end_ns || work->end_ns < work->begin_ns) return;
    sum->timed++;
    sum->time_ns += work->end_ns - work->begin_ns;
    if (logged->operation.kind == JSI_DEVICE_WAIT) return;
    uint32_t device = logged->operation.device;
    book->epochs[epoch].busy_ns[device] +=
        add_busy_span(&book->busy[device], (jsi_busy_span){work->begin_ns, work->end_ns});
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

static double change_of_speed_ns(const jsi_device_log *book, size_t epoch) {
    double change_ns = 0;
    JSI_EACH (logged, book->operations) {
        const jsi_operation_sum *now = &logged->in_epochs[epoch], *before = &logged->in_span;
        if (logged->operation.kind != JSI_KERNEL || !before->timed) continue;
        change_ns += (double)now->time_ns - (double)now->timed * (double)before->time_ns / (double)before->timed;
    }
    return fabs(change_ns);
}

static void add_sum(jsi_operation_sum *into, const jsi_operation_sum *more) {
    into->count += more->count;
    into->bytes += more->bytes;
    into->timed += more->timed;
    into->time_ns += more->time_ns;
}

static void add_busy_times(jsi_device_sums *span, const jsi_open_epoch *epoch) {
    for (uint32_t device = 0; device < JSI_MAX_DEVICES; device++) {
        if (!epoch->busy_ns[device]) continue;
        span->device_count = JSI_MAX(span->device_count, device + 1);
        span->busy_ns[device] += epoch->busy_ns[device];
    }
}

static uint64_t part_of(uint64_t whole, double share) { return (uint64_t)((double)whole * share + 0.5); }

static jsi_operation_sum part_of_sum(const jsi_operation_sum *whole, double share) {
    jsi_operation_sum part = {.count = part_of(whole->count, share), .timed = part_of(whole->timed, share)};
    part.bytes = part_of(whole->bytes, (double)part.count / (double)JSI_MAX(whole->count, 1));
    part.time_ns = part_of(whole->time_ns, (double)part.timed / (double)JSI_MAX(whole->timed, 1));
    return part;
}

/* A window's ends fall a little beside those of its epoch, and what lies beyond joins it. */
static void fill_pause(jsi_device_log *book, size_t number) {
    jsi_open_epoch *epoch = &book->epochs[number];
    uint64_t recorded_ns = epoch->end_ns - epoch->begin_ns - epoch->paused_ns;
    bool is_new_window = recorded_ns >= JSI_EPOCH_NS / 2;
    book->window_ns = recorded_ns + (is_new_window ? 0 : book->window_ns);
    double share = book->window_ns ? (double)epoch->paused_ns / (double)book->window_ns : 0;
    JSI_EACH (logged, book->operations) {
        if (logged->operation.kind == JSI_DEVICE_WAIT) continue;
        if (is_new_window) logged->in_window = (jsi_operation_sum){0};
        add_sum(&logged->in_window, &logged->in_epochs[number]);
        if (share == 0) continue;
        jsi_operation_sum unseen = part_of_sum(&logged->in_window, share);
        add_sum(&logged->in_epochs[number], &unseen);
    }
    for (size_t i = 0; i < JSI_MAX_DEVICES; i++) {
        book->window_busy_ns[i] = epoch->busy_ns[i] + (is_new_window ? 0 : book->window_busy_ns[i]);
        epoch->busy_ns[i] += part_of(book->window_busy_ns[i], share);
    }
}

static void retire_epoch(jsi_device_log *book) {
    size_t oldest = book->retired++ % JSI_OPEN_EPOCHS;
    fill_pause(book, oldest);
    jsi_open_epoch *epoch = &book->epochs[oldest];
    jsi_device_sums *span = &book->span;
    double used_share = (double)(book->taken_bytes + book->finished.count) / (double)book->room_bytes;
    double shortest_ns = (double)epoch->end_ns * fmax(SPAN_SHARE / EARLY_END, used_share * used_share);
    if ((double)(span->end_ns - span->begin_ns) >= shortest_ns &&
        change_of_speed_ns(book, oldest) > NOTABLE_CHANGE * (double)(epoch->end_ns - epoch->begin_ns))
        finish_span(book);
    if (span->begin_ns == span->end_ns) span->begin_ns = epoch->begin_ns;
    span->end_ns = epoch->end_ns;
    JSI_EACH (logged, book->operations) {
        add_sum(&logged->in_span, &logged->in_epochs[oldest]);
        logged->in_epochs[oldest] = (jsi_operation_sum){0};
    }
    add_busy_times(span, epoch);
    *epoch = (jsi_open_epoch){0};
    if ((double)(span->end_ns - span->begin_ns) >= fmax(shortest_ns, (double)span->end_ns * SPAN_SHARE))
        finish_span(book);
}

void jsi_device_log_pause(jsi_device_log *book, bool pauses, uint64_t time_ns) {
    if (book->is_paused)
        book->epochs[book->closed % JSI_OPEN_EPOCHS].paused_ns += jsi_minus_or_zero(time_ns, book->switched_ns);
    if (book->is_paused || pauses) book->switched_ns = JSI_MAX(book->switched_ns, time_ns);
    book->is_paused = pauses;
}

bool jsi_device_log_close_epoch(jsi_device_log *book, uint64_t begin_ns, uint64_t end_ns, uint64_t room_bytes) {
    jsi_device_log_pause(book, book->is_paused, end_ns);
    jsi_open_epoch *epoch = &book->epochs[book->closed++ % JSI_OPEN_EPOCHS];
    epoch->begin_ns = begin_ns;
    epoch->end_ns = end_ns;
    book->room_bytes = room_bytes;
    epoch->paused_ns = JSI_MIN(epoch->paused_ns, end_ns - begin_ns);
    if (book->closed - book->retired == JSI_OPEN_EPOCHS) retire_epoch(book);
    return epoch->paused_ns;
}

/* As one span, which is all that is known of them if the rank is killed. */
static void write_open_epochs(jsi_device_log *book, jsi_buffer *out) {
    if (book->closed == book->retired) return;
    jsi_device_sums all = {book->epochs[book->retired % JSI_OPEN_EPOCHS].begin_ns,
                           .end_ns = book->epochs[(book->closed - 1) % JSI_OPEN_EPOCHS].end_ns};
    for (size_t i = 0; i < JSI_OPEN_EPOCHS; i++) add_busy_times(&all, &book->epochs[i]);
    JSI_EACH (logged, book->operations) {
        jsi_operation_sum sum = {.operation = logged->operation.id};
        for (size_t i = 0; i < JSI_OPEN_EPOCHS; i++) add_sum(&sum, &logged->in_epochs[i]);
        if (sum.count && !JSI_TRY_PUSH(all.sums, sum)) out->failed = true;
    }
    if (all.sums.count) jsi_write_device_sums(out, &all);
    free(all.sums.items);
}

/* Definitions go twice, so that damage to one chunk does not leave the sums after it nameless. */
void jsi_device_log_summarise(jsi_device_log *book, jsi_buffer *out, bool consume) {
    while (book->is_ending && book->retired < book->closed) retire_epoch(book);
    if (consume) finish_span(book);
    for (size_t id = book->sent_twice; id < book->operations.count; id++)
        jsi_write_operation(out, &book->operations.items[id].operation);
    jsi_put_bytes(out, book->finished.items, book->finished.count);
    out->failed |= book->finished.failed;
    write_span(book, out);
    if (!consume) return write_open_epochs(book, out);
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
