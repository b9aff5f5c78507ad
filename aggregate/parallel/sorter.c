#include "aggregate/parallel/sorter.h"

#include "aggregate/parallel/packing.h"
#include "aggregate/parallel/scratch.h"

#include <endian.h>
#include <pthread.h>

/* A thread sorts a run at a time. Merging holds a piece of each run, and of no more than fit in twice as much memory.
 */
enum { RUN_BYTES = 1 << 22, PIECE_BYTES = 1 << 12, MESSAGE_BYTES = 1 << 16 };
enum { ROWS_BETWEEN_PROGRESS = 1 << 16 };

/* Sorted rows, packed: those at hand, and then more in the file or at another process. */
typedef struct {
    jsi_buffer piece;
    size_t at;
    jsi_scratch_place rest;
    unsigned process;  /* 0 for this one */
    jsi_series series; /* with the least row that is not yet merged */
} run;

/* A run, with its least row's order at hand. */
typedef struct {
    jsi_order order;
    run *rows;
} contender;

/* What a thread has put since its last run. The gap keeps threads off each other's cache lines. */
typedef struct {
    jsi_buffer rows, packed;
    char gap[128];
} holding;

struct jsi_sorter {
    const jsi_workers *workers;
    size_t row_bytes;
    const char *title;
    size_t run_bytes;
    holding *held; /* by thread */
    jsi_scratch scratch;
    pthread_mutex_t lock;
    JSI_ARRAY(run *) runs;     /* that are not being merged, the oldest first */
    JSI_ARRAY(contender) heap; /* those that are, with the least row on top */
    uint64_t own_rows, own_rows_read;
    bool merging, top_is_read, released;
};

jsi_sorter *jsi_sorter_new(const jsi_workers *workers, size_t row_bytes, const char *title) {
    jsi_sorter *sorter = JSI_NEW(jsi_sorter, 1);
    *sorter = (jsi_sorter){workers,
                           row_bytes,
                           title,
                           RUN_BYTES,
                           .held = JSI_NEW(holding, workers->threads),
                           .scratch = jsi_scratch_open(workers)};
    pthread_mutex_init(&sorter->lock, NULL);
    return sorter;
}

void jsi_sorter_limit(jsi_sorter *sorter, size_t run_bytes) { sorter->run_bytes = JSI_MAX(run_bytes, 2 * PIECE_BYTES); }

static inline uint64_t word_of(const void *row, size_t at) {
    uint64_t word;
    memcpy(&word, (const uint8_t *)row + at, sizeof word);
    return word;
}

/* Ties are common, and memcmp is slow on a row that has just been written word by word. */
static inline int compare_bytes(const void *a, const void *b, size_t row_bytes) {
    for (size_t at = sizeof(jsi_order); at < row_bytes; at += sizeof(uint64_t))
        if (word_of(a, at) != word_of(b, at)) return JSI_ORDER(be64toh(word_of(a, at)), be64toh(word_of(b, at)));
    return 0;
}

static int compare_rows(const void *left, const void *right, void *row_bytes) {
    const jsi_order *a = left, *b = right;
    if (a->major != b->major) return JSI_ORDER(a->major, b->major);
    return a->minor != b->minor ? JSI_ORDER(a->minor, b->minor) : compare_bytes(a, b, *(const size_t *)row_bytes);
}

static run *new_run(const jsi_sorter *sorter, run value) {
    run *made = JSI_NEW(run, 1);
    *made = value;
    jsi_series_start(&made->series, sorter->row_bytes);
    return made;
}

static void free_run(run *rows) {
    free(rows->piece.items);
    free(rows);
}

static void add_run(jsi_sorter *sorter, run value, uint64_t row_count) {
    pthread_mutex_lock(&sorter->lock);
    JSI_PUSH(sorter->runs, new_run(sorter, value));
    sorter->own_rows += row_count;
    pthread_mutex_unlock(&sorter->lock);
}

static void pack_row(jsi_buffer *packed, jsi_series *series, const void *row) {
    jsi_need(jsi_buffer_room(packed, JSI_PACKING_ROOM_BYTES));
    packed->count += jsi_pack_row(series, row, packed->items + packed->count);
}

static void sort_and_pack(size_t thread, void *context) {
    jsi_sorter *sorter = context;
    holding *held = &sorter->held[thread];
    size_t size = sorter->row_bytes;
    if (held->rows.count) qsort_r(held->rows.items, held->rows.count / size, size, compare_rows, &size);
    jsi_series series;
    jsi_series_start(&series, size);
    for (size_t at = 0; at < held->rows.count; at += size) pack_row(&held->packed, &series, held->rows.items + at);
}

void jsi_sorter_put(jsi_sorter *sorter, unsigned thread, const void *row) {
    holding *held = &sorter->held[thread];
    jsi_put_bytes(&held->rows, row, sorter->row_bytes);
    jsi_need(!held->rows.failed);
    if (held->rows.count + sorter->row_bytes <= sorter->run_bytes) return;
    sort_and_pack(thread, sorter);
    add_run(sorter, (run){.rest = jsi_scratch_write(&sorter->scratch, thread, held->packed.items, held->packed.count)},
            held->rows.count / sorter->row_bytes);
    held->rows.count = held->packed.count = 0;
}

/* ---- Merging ---- */

/* Tells every process which of them the first one wants rows from, or with 0 that it wants no more. */
static unsigned call_on(const jsi_workers *workers, unsigned process) {
    jsi_buffer call = {0};
    if (workers->process == 0) jsi_put_varint(&call, process);
    jsi_workers_gather(workers, &call);
    jsi_cursor in = jsi_cursor_over(call.items, call.count);
    process = (unsigned)jsi_get_varint(&in);
    free(call.items);
    return process;
}

/* A message has whole rows, and an empty one ends the run. */
static void receive_piece(jsi_sorter *sorter, run *rows) {
    rows->at = rows->piece.count = 0;
    call_on(sorter->workers, rows->process);
    jsi_workers_gather_at(sorter->workers, &rows->piece, 0);
}

/* Reads on from the first byte that is not yet unpacked. A run whose file has failed ends here. */
static void read_piece(jsi_sorter *sorter, run *rows) {
    size_t left_bytes = rows->piece.count - rows->at;
    jsi_scratch_place all = {rows->rest.thread, rows->rest.at - left_bytes, rows->rest.size_bytes + left_bytes};
    jsi_scratch_place next = {all.thread, all.at, JSI_MIN(all.size_bytes, PIECE_BYTES - JSI_PACKING_ROOM_BYTES)};
    rows->at = rows->piece.count = 0;
    jsi_need(JSI_RESERVE(rows->piece, PIECE_BYTES));
    if (jsi_scratch_read(&sorter->scratch, next, rows->piece.items)) rows->piece.count = next.size_bytes;
    rows->rest = (jsi_scratch_place){all.thread, all.at + next.size_bytes, all.size_bytes - next.size_bytes};
}

/* Unpacks the run's next row. False where it has none. */
static bool advance(jsi_sorter *sorter, contender *next) {
    run *rows = next->rows;
    if (rows->process && rows->at == rows->piece.count) receive_piece(sorter, rows);
    if (rows->rest.size_bytes && rows->piece.count - rows->at < JSI_PACKING_ROOM_BYTES) read_piece(sorter, rows);
    if (rows->at == rows->piece.count) return false;
    jsi_need(JSI_RESERVE(rows->piece, rows->at + JSI_PACKING_ROOM_BYTES));
    rows->at += jsi_unpack_row(&rows->series, rows->piece.items + rows->at);
    next->order = (jsi_order){rows->series.row[0], rows->series.row[1]};
    return true;
}

/* Without a branch on which of the order's two words decides, since none could be predicted. */
static inline bool comes_before(const jsi_sorter *sorter, const contender *a, const contender *b) {
    uint64_t differences = (a->order.major ^ b->order.major) | (a->order.minor ^ b->order.minor);
    if (!differences) return compare_bytes(a->rows->series.row, b->rows->series.row, sorter->row_bytes) < 0;
    return (a->order.major < b->order.major) | ((a->order.major == b->order.major) & (a->order.minor < b->order.minor));
}

static void sink(jsi_sorter *sorter, size_t at) {
    contender *heap = sorter->heap.items, sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
        if (child + 1 < sorter->heap.count) child += comes_before(sorter, &heap[child + 1], &heap[child]);
        if (!comes_before(sorter, &heap[child], &sinking)) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* Of the `count` oldest runs. */
static void make_heap(jsi_sorter *sorter, size_t count) {
    sorter->top_is_read = false;
    for (size_t i = 0; i < count; i++) {
        contender next = {.rows = sorter->runs.items[i]};
        if (advance(sorter, &next))
            JSI_PUSH(sorter->heap, next);
        else
            free_run(next.rows);
    }
    sorter->runs.count -= count;
    memmove(sorter->runs.items, sorter->runs.items + count, sorter->runs.count * sizeof(run *));
    for (size_t i = sorter->heap.count; i--;) sink(sorter, i);
}

static void drop_top(jsi_sorter *sorter) {
    contender *heap = sorter->heap.items;
    free_run(heap->rows);
    heap->rows = NULL;
    *heap = heap[--sorter->heap.count];
}

static const void *least_row(jsi_sorter *sorter) {
    contender *top = sorter->heap.items;
    if (sorter->top_is_read) {
        if (!top->rows->process && ++sorter->own_rows_read % ROWS_BETWEEN_PROGRESS == 0 && sorter->workers->progress)
            sorter->workers->progress(sorter->title, (double)sorter->own_rows_read / (double)sorter->own_rows);
        if (!advance(sorter, top)) drop_top(sorter);
        sink(sorter, 0);
    }
    sorter->top_is_read = sorter->heap.count > 0;
    return sorter->top_is_read ? top->rows->series.row : NULL;
}

/* Fills `packed` to the size of a message, and returns the number of rows that it added. */
static uint64_t take_least_rows(jsi_sorter *sorter, jsi_series *series, jsi_buffer *packed) {
    uint64_t count = 0;
    for (const void *row; packed->count < MESSAGE_BYTES && (row = least_row(sorter)); count++)
        pack_row(packed, series, row);
    return count;
}

/* Adds one run in the file in place of the `count` oldest. No other thread writes now, so its pieces adjoin. */
static void join_runs(jsi_sorter *sorter, size_t count) {
    jsi_scratch_place joined = {0};
    jsi_buffer packed = {0};
    jsi_series series;
    jsi_series_start(&series, sorter->row_bytes);
    make_heap(sorter, count);
    uint64_t row_count = 0;
    for (uint64_t taken; (taken = take_least_rows(sorter, &series, &packed)); packed.count = 0) {
        jsi_scratch_place written = jsi_scratch_write(&sorter->scratch, 0, packed.items, packed.count);
        if (!joined.size_bytes) joined.at = written.at;
        joined.size_bytes += written.size_bytes;
        row_count += taken;
    }
    free(packed.items);
    add_run(sorter, (run){.rest = joined}, row_count);
}

static void start_merging(jsi_sorter *sorter) {
    sorter->merging = true;
    jsi_workers_tidy(sorter->workers, sort_and_pack, sorter);
    /* The oldest runs are the shortest. They are joined until those left can be merged at once. */
    size_t most = 2 * sorter->run_bytes / PIECE_BYTES;
    while (sorter->runs.count > most) join_runs(sorter, JSI_MIN(most, sorter->runs.count - most + 1));
    for (holding *held = sorter->held; held < sorter->held + sorter->workers->threads; held++) {
        add_run(sorter, (run){.piece = held->packed}, held->rows.count / sorter->row_bytes);
        free(held->rows.items);
        *held = (holding){0};
    }
    for (unsigned process = 1; sorter->workers->process == 0 && process < sorter->workers->processes; process++)
        add_run(sorter, (run){.process = process}, 0);
    make_heap(sorter, sorter->runs.count);
}

/* Rows are merged before they are asked for, while the first process reads the previous ones. */
static void serve_first_process(jsi_sorter *sorter) {
    jsi_buffer ready = {0}, none = {0};
    jsi_series series;
    jsi_series_start(&series, sorter->row_bytes);
    for (;;) {
        take_least_rows(sorter, &series, &ready);
        unsigned called = call_on(sorter->workers, 0);
        if (!called) break;
        jsi_workers_gather_at(sorter->workers, called == sorter->workers->process ? &ready : &none, 0);
    }
    free(ready.items);
    free(none.items);
}

const void *jsi_sorter_next(jsi_sorter *sorter) {
    if (sorter->released) return NULL;
    if (!sorter->merging) start_merging(sorter);
    const void *row = sorter->workers->process == 0 ? least_row(sorter) : NULL;
    if (row) return row;
    serve_first_process(sorter);
    sorter->released = true;
    return NULL;
}

bool jsi_sorter_close(jsi_sorter *sorter, jsi_error *error) {
    if (sorter->merging && !sorter->released) call_on(sorter->workers, 0);
    if (sorter->merging && sorter->workers->progress) sorter->workers->progress(sorter->title, 1);
    bool sound = jsi_scratch_close(&sorter->scratch, error);
    JSI_EACH (rows, sorter->runs) free_run(*rows);
    JSI_EACH (next, sorter->heap) free_run(next->rows);
    for (holding *held = sorter->held; held < sorter->held + sorter->workers->threads; held++) {
        free(held->rows.items);
        free(held->packed.items);
    }
    pthread_mutex_destroy(&sorter->lock);
    free(sorter->runs.items);
    free(sorter->heap.items);
    free(sorter->held);
    free(sorter);
    return sound;
}

void jsi_share_table(const jsi_workers *workers, jsi_table *table) {
    if (workers->processes == 1) return;
    jsi_buffer rows = {0};
    if (workers->process == 0) jsi_put_bytes(&rows, table->items, table->count * table->row_bytes);
    jsi_workers_gather(workers, &rows);
    jsi_table_clear(table);
    jsi_table_add(table, rows.items, rows.count / table->row_bytes);
    free(rows.items);
}
