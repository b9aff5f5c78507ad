#include "aggregate/sorter.h"

#include "aggregate/scratch.h"

#include <pthread.h>

/* A thread sorts a run at a time. Merging holds a piece of each run, and of no more than fit in as much memory. */
enum { RUN_BYTES = 1 << 22, PIECE_BYTES = 1 << 14, MESSAGE_BYTES = 1 << 16 };
enum { ROWS_BETWEEN_PROGRESS = 1 << 16 };

/* Sorted rows: those at hand, and then more in the file or at another process. */
typedef struct {
    jsi_buffer piece;
    size_t at;
    jsi_scratch_place rest;
    unsigned process; /* 0 for this one */
} run;

typedef JSI_ARRAY(run *) run_list;

/* What a thread has put since its last run. The gap keeps threads off each other's cache lines. */
typedef struct {
    jsi_buffer rows;
    char gap[128];
} holding;

struct jsi_sorter {
    const jsi_team *team;
    size_t row_bytes;
    const char *title;
    size_t run_bytes;
    holding *held; /* by thread */
    jsi_scratch scratch;
    pthread_mutex_t lock;
    run_list runs; /* while merging, a heap with the least row on top */
    uint64_t own_rows, own_rows_read;
    bool merging, top_is_read, released;
};

jsi_sorter *jsi_sorter_new(const jsi_team *team, size_t row_bytes, const char *title) {
    jsi_sorter *sorter = JSI_NEW(jsi_sorter, 1);
    *sorter = (jsi_sorter){
        team, row_bytes, title, RUN_BYTES, .held = JSI_NEW(holding, team->threads), .scratch = jsi_scratch_open(team)};
    pthread_mutex_init(&sorter->lock, NULL);
    return sorter;
}

void jsi_sorter_limit(jsi_sorter *sorter, size_t run_bytes) { sorter->run_bytes = JSI_MAX(run_bytes, 2 * PIECE_BYTES); }

static int compare_rows(const void *left, const void *right, void *row_bytes) {
    const jsi_order *a = left, *b = right;
    if (a->major != b->major) return JSI_ORDER(a->major, b->major);
    return a->minor != b->minor ? JSI_ORDER(a->minor, b->minor) : memcmp(a, b, *(const size_t *)row_bytes);
}

static void add_run(jsi_sorter *sorter, run value, size_t size_bytes) {
    run *added = JSI_NEW(run, 1);
    *added = value;
    pthread_mutex_lock(&sorter->lock);
    JSI_PUSH(sorter->runs, added);
    sorter->own_rows += size_bytes / sorter->row_bytes;
    pthread_mutex_unlock(&sorter->lock);
}

static void sort_held(size_t thread, void *context) {
    jsi_sorter *sorter = context;
    jsi_buffer *rows = &sorter->held[thread].rows;
    if (rows->count)
        qsort_r(rows->items, rows->count / sorter->row_bytes, sorter->row_bytes, compare_rows, &sorter->row_bytes);
}

void jsi_sorter_put(jsi_sorter *sorter, unsigned thread, const void *row) {
    jsi_buffer *held = &sorter->held[thread].rows;
    jsi_put_bytes(held, row, sorter->row_bytes);
    jsi_need(!held->failed);
    if (held->count + sorter->row_bytes <= sorter->run_bytes) return;
    sort_held(thread, sorter);
    add_run(sorter, (run){.rest = jsi_scratch_write(&sorter->scratch, thread, held->items, held->count)}, held->count);
    held->count = 0;
}

/* ---- Merging ---- */

/* Tells every process which of them the first one wants rows from, or with 0 that it wants no more. */
static unsigned call_on(const jsi_team *team, unsigned process) {
    jsi_buffer call = {0};
    if (team->process == 0) jsi_put_varint(&call, process);
    jsi_team_gather(team, &call);
    jsi_cursor in = jsi_cursor_over(call.items, call.count);
    process = (unsigned)jsi_get_varint(&in);
    free(call.items);
    return process;
}

static bool refill(jsi_sorter *sorter, run *rows) {
    rows->at = rows->piece.count = 0;
    if (rows->process) {
        call_on(sorter->team, rows->process);
        jsi_team_gather_at(sorter->team, &rows->piece, 0);
    } else if (rows->rest.size_bytes) {
        jsi_scratch_place next = rows->rest;
        next.size_bytes = JSI_MIN(next.size_bytes, PIECE_BYTES - PIECE_BYTES % sorter->row_bytes);
        jsi_need(jsi_buffer_room(&rows->piece, next.size_bytes));
        if (jsi_scratch_read(&sorter->scratch, next, rows->piece.items)) rows->piece.count = next.size_bytes;
        rows->rest.at += next.size_bytes;
        rows->rest.size_bytes -= next.size_bytes;
    }
    return rows->piece.count > 0;
}

static bool comes_before(jsi_sorter *sorter, const run *a, const run *b) {
    return compare_rows(a->piece.items + a->at, b->piece.items + b->at, &sorter->row_bytes) < 0;
}

static void sink(jsi_sorter *sorter, size_t at) {
    run **heap = sorter->runs.items;
    for (size_t child; (child = 2 * at + 1) < sorter->runs.count; at = child) {
        if (child + 1 < sorter->runs.count && comes_before(sorter, heap[child + 1], heap[child])) child++;
        if (!comes_before(sorter, heap[child], heap[at])) return;
        run *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void drop_run(jsi_sorter *sorter, size_t at) {
    free(sorter->runs.items[at]->piece.items);
    free(sorter->runs.items[at]);
    sorter->runs.items[at] = sorter->runs.items[--sorter->runs.count];
}

static void make_heap(jsi_sorter *sorter) {
    sorter->top_is_read = false;
    for (size_t i = sorter->runs.count; i--;)
        if (!sorter->runs.items[i]->piece.count && !refill(sorter, sorter->runs.items[i])) drop_run(sorter, i);
    for (size_t i = sorter->runs.count; i--;) sink(sorter, i);
}

static const void *least_row(jsi_sorter *sorter) {
    if (sorter->top_is_read) {
        run *top = sorter->runs.items[0];
        if (!top->process && ++sorter->own_rows_read % ROWS_BETWEEN_PROGRESS == 0 && sorter->team->progress)
            sorter->team->progress(sorter->title, (double)sorter->own_rows_read / (double)sorter->own_rows);
        top->at += sorter->row_bytes;
        if (top->at == top->piece.count && !refill(sorter, top)) drop_run(sorter, 0);
        sink(sorter, 0);
    }
    sorter->top_is_read = sorter->runs.count > 0;
    return sorter->top_is_read ? sorter->runs.items[0]->piece.items + sorter->runs.items[0]->at : NULL;
}

/* Fills `rows` to the size of a message. False where it stays empty. */
static bool take_least_rows(jsi_sorter *sorter, jsi_buffer *rows) {
    for (const void *row; rows->count < MESSAGE_BYTES && (row = least_row(sorter));)
        jsi_put_bytes(rows, row, sorter->row_bytes);
    jsi_need(!rows->failed);
    return rows->count > 0;
}

/* Leaves one run in the file in place of all the sorter's. No other thread writes now, so its pieces adjoin. */
static void join_runs(jsi_sorter *sorter) {
    jsi_scratch_place joined = {0};
    jsi_buffer rows = {0};
    for (make_heap(sorter); take_least_rows(sorter, &rows); rows.count = 0) {
        jsi_scratch_place written = jsi_scratch_write(&sorter->scratch, 0, rows.items, rows.count);
        if (!joined.size_bytes) joined.at = written.at;
        joined.size_bytes += written.size_bytes;
    }
    free(rows.items);
    add_run(sorter, (run){.rest = joined}, joined.size_bytes);
}

/* Joins the oldest runs, which are the shortest, until those left can be merged at once. */
static void shorten_run_list(jsi_sorter *sorter) {
    size_t most = sorter->run_bytes / PIECE_BYTES, first = 0;
    run_list queue = sorter->runs;
    sorter->runs = (run_list){0};
    while (queue.count - first > most) {
        size_t end = first + JSI_MIN(most, queue.count - first - most + 1);
        while (first < end) JSI_PUSH(sorter->runs, queue.items[first++]);
        join_runs(sorter);
        JSI_PUSH(queue, sorter->runs.items[--sorter->runs.count]);
    }
    while (first < queue.count) JSI_PUSH(sorter->runs, queue.items[first++]);
    free(queue.items);
}

static void start_merging(jsi_sorter *sorter) {
    sorter->merging = true;
    jsi_team_tidy(sorter->team, sort_held, sorter);
    shorten_run_list(sorter);
    for (unsigned thread = 0; thread < sorter->team->threads; thread++) {
        add_run(sorter, (run){.piece = sorter->held[thread].rows}, sorter->held[thread].rows.count);
        sorter->held[thread].rows = (jsi_buffer){0};
    }
    for (unsigned process = 1; sorter->team->process == 0 && process < sorter->team->processes; process++)
        add_run(sorter, (run){.process = process}, 0);
    make_heap(sorter);
}

/* Rows are merged before they are asked for, while the first process reads the previous ones. */
static void serve_first_process(jsi_sorter *sorter) {
    jsi_buffer ready = {0}, none = {0};
    for (;;) {
        take_least_rows(sorter, &ready);
        unsigned called = call_on(sorter->team, 0);
        if (!called) break;
        jsi_team_gather_at(sorter->team, called == sorter->team->process ? &ready : &none, 0);
    }
    free(ready.items);
    free(none.items);
}

const void *jsi_sorter_next(jsi_sorter *sorter) {
    if (sorter->released) return NULL;
    if (!sorter->merging) start_merging(sorter);
    const void *row = sorter->team->process == 0 ? least_row(sorter) : NULL;
    if (row) return row;
    serve_first_process(sorter);
    sorter->released = true;
    return NULL;
}

bool jsi_sorter_close(jsi_sorter *sorter, jsi_error *error) {
    if (sorter->merging && !sorter->released) call_on(sorter->team, 0);
    if (sorter->merging && sorter->team->progress) sorter->team->progress(sorter->title, 1);
    bool sound = jsi_scratch_close(&sorter->scratch, error);
    while (sorter->runs.count) drop_run(sorter, 0);
    for (unsigned thread = 0; thread < sorter->team->threads; thread++) free(sorter->held[thread].rows.items);
    pthread_mutex_destroy(&sorter->lock);
    free(sorter->runs.items);
    free(sorter->held);
    free(sorter);
    return sound;
}

void jsi_share_table(const jsi_team *team, jsi_table *table) {
    if (team->processes == 1) return;
    jsi_buffer rows = {0};
    if (team->process == 0) jsi_put_bytes(&rows, table->items, table->count * table->row_bytes);
    jsi_team_gather(team, &rows);
    jsi_table_clear(table);
    jsi_table_add(table, rows.items, rows.count / table->row_bytes);
    free(rows.items);
}
