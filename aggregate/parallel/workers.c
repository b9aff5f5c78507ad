#include "aggregate/parallel/workers.h"

#include <pthread.h>
#include <sched.h>

/* A round of work ends when the partial results that wait to be merged have reached this, over all processes. Nothing
 * else ends it, since at its end everyone waits for the slowest. */
enum { ROUND_BYTES = 8 << 20, MIN_PROCESS_ROUND_BYTES = 256 << 10 };

typedef struct {
    const jsi_workers *workers;
    const jsi_tasks *tasks;
    jsi_table *results;
    size_t result_count;
    size_t next, merged;  /* the first task that this process has not begun or passed over, and the first not merged */
    size_t waiting_bytes; /* of this process' partial results */
    jsi_buffer *partials; /* for each task, its packed tables from when it is done until they are merged */
    pthread_mutex_t own_lists_lock;
} task_run;

typedef struct {
    task_run *run;
    unsigned thread;
    pthread_t id;
} worker;

jsi_workers jsi_workers_of_threads(unsigned threads) {
    cpu_set_t cpus;
    if (!threads) threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
    return (jsi_workers){.threads = threads, .processes = 1};
}

void jsi_workers_gather(const jsi_workers *workers, jsi_buffer *bytes) {
    jsi_workers_gather_at(workers, bytes, JSI_EVERYONE);
}

void jsi_workers_gather_at(const jsi_workers *workers, jsi_buffer *bytes, int receiver) {
    jsi_need(!bytes->failed);
    if (workers->processes == 1) return;
    uint64_t *sizes = JSI_NEW(uint64_t, workers->processes), total = 0;
    workers->transport->gather_sizes(bytes->count, sizes);
    bool receives = receiver == JSI_EVERYONE || receiver == (int)workers->process;
    for (unsigned i = 0; receives && i < workers->processes; i++) total += sizes[i];
    uint8_t *all = jsi_allocate(total, 1);
    workers->transport->gather(bytes->items, sizes, receives ? all : NULL, receiver);
    free(sizes);
    free(bytes->items);
    *bytes = (jsi_buffer){.items = all, .count = total, .capacity = total};
}

static size_t padded(size_t size) { return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t); }

/* Each table's count and rows. Padding keeps the rows aligned where they lie. */
static void pack(jsi_buffer *into, const jsi_table *tables, size_t count) {
    size_t size = sizeof(uint64_t);
    for (size_t i = 0; i < count; i++) size += sizeof(uint64_t) + padded(tables[i].count * tables[i].row_bytes);
    jsi_need(JSI_RESERVE(*into, size));
    for (size_t i = 0; i < count; i++) {
        jsi_put_fixed(into, tables[i].count, sizeof(uint64_t));
        jsi_put_bytes(into, tables[i].items, tables[i].count * tables[i].row_bytes);
        into->count = padded(into->count);
    }
    /* Even a task without tables must be seen to be done. */
    into->count = size;
}

static void merge_packed(const task_run *run, const jsi_buffer *packed) {
    jsi_cursor in = jsi_cursor_over(packed->items, packed->count);
    for (size_t i = 0; i < run->result_count; i++) {
        size_t count = jsi_get_fixed(&in, sizeof(uint64_t));
        jsi_table_add(&run->results[i], in.at, count);
        in.at += padded(count * run->results[i].row_bytes);
    }
}

static bool is_own(const task_run *run, size_t task) {
    size_t home = run->tasks->home ? run->tasks->home(task, run->tasks->context) : task;
    return home % run->workers->processes == run->workers->process;
}

/* A process does its tasks in order, so the one whose task the merging waits for has room. */
static bool has_room(const task_run *run) {
    return JSI_LOAD(run->waiting_bytes) < JSI_MAX(ROUND_BYTES / run->workers->processes, MIN_PROCESS_ROUND_BYTES);
}

static void keep_own_rows(task_run *run, jsi_table *out) {
    pthread_mutex_lock(&run->own_lists_lock);
    for (size_t i = 0; i < run->result_count; i++)
        if (run->results[i].stays) jsi_table_add(&run->results[i], out[i].items, JSI_TAKE(out[i].count));
    pthread_mutex_unlock(&run->own_lists_lock);
}

static void *work(void *argument) {
    const worker *self = argument;
    task_run *run = self->run;
    const jsi_tasks *tasks = run->tasks;
    jsi_table *out = JSI_NEW(jsi_table, run->result_count);
    for (size_t i = 0; i < run->result_count; i++)
        out[i] = (jsi_table){.row_bytes = run->results[i].row_bytes, .merge = run->results[i].merge};
    for (size_t task; has_room(run) && (task = JSI_SHARED_ADD(run->next, 1)) < tasks->count;) {
        if (!is_own(run, task)) continue;
        if (self->thread == 0 && run->workers->progress)
            run->workers->progress(tasks->title, (double)task / (double)tasks->count);
        tasks->work(task, self->thread, out, tasks->context);
        keep_own_rows(run, out);
        pack(&run->partials[task], out, run->result_count);
        JSI_SHARED_ADD(run->waiting_bytes, run->partials[task].count);
        for (size_t i = 0; i < run->result_count; i++) jsi_table_clear(&out[i]);
    }
    for (size_t i = 0; i < run->result_count; i++) jsi_table_free(&out[i]);
    free(out);
    return NULL;
}

/* Where a thread cannot be started, the others do its share. */
static void work_on_threads(task_run *run) {
    size_t wanted = JSI_MIN(run->workers->threads, jsi_minus_or_zero(run->tasks->count, run->next));
    worker *workers = JSI_NEW(worker, wanted);
    unsigned started = 1;
    for (; started < wanted; started++) {
        workers[started] = (worker){.run = run, .thread = started};
        if (pthread_create(&workers[started].id, NULL, work, &workers[started]) != 0) break;
    }
    work(&(worker){.run = run});
    for (unsigned i = 1; i < started; i++) pthread_join(workers[i].id, NULL);
    free(workers);
}

/* Gives every process the partial results that the others have made since their task `first`. */
static void share_partials(task_run *run, size_t first) {
    jsi_buffer all = {0};
    for (size_t task = first; task < JSI_MIN(run->next, run->tasks->count); task++) {
        if (!is_own(run, task)) continue;
        jsi_put_varint(&all, task);
        jsi_put_block(&all, run->partials[task].items, run->partials[task].count);
    }
    jsi_workers_gather(run->workers, &all);
    for (jsi_cursor in = jsi_cursor_over(all.items, all.count); jsi_cursor_left(&in);) {
        jsi_buffer *partial = &run->partials[jsi_get_varint(&in)];
        jsi_cursor packed = jsi_get_block(&in);
        if (!partial->count) jsi_put_bytes(partial, packed.at, jsi_cursor_left(&packed));
        jsi_need(!partial->failed);
    }
    free(all.items);
}

static void merge_what_is_next(task_run *run) {
    for (; run->merged < run->tasks->count && run->partials[run->merged].count; run->merged++) {
        jsi_buffer *partial = &run->partials[run->merged];
        merge_packed(run, partial);
        if (is_own(run, run->merged)) run->waiting_bytes -= partial->count;
        free(partial->items);
    }
}

void jsi_workers_run(const jsi_workers *workers, const jsi_tasks *tasks, jsi_table *results, size_t result_count) {
    task_run run = {workers,
                    tasks,
                    results,
                    result_count,
                    .partials = JSI_NEW(jsi_buffer, tasks->count),
                    PTHREAD_MUTEX_INITIALIZER};
    while (run.merged < tasks->count) {
        size_t first = run.next;
        work_on_threads(&run);
        if (workers->processes > 1) share_partials(&run, first);
        merge_what_is_next(&run);
    }
    free(run.partials);
    if (workers->progress) workers->progress(tasks->title, 1);
}

typedef struct {
    void (*chore)(size_t thread, void *context);
    void *context;
} chores;

static void do_chore(size_t task, unsigned thread, jsi_table *out, const void *context) {
    (void)thread, (void)out;
    const chores *all = context;
    all->chore(task, all->context);
}

void jsi_workers_tidy(const jsi_workers *workers, void (*chore)(size_t thread, void *context), void *context) {
    jsi_tasks tasks = {.count = workers->threads, .work = do_chore, .context = &(chores){chore, context}};
    jsi_workers_run(&(jsi_workers){.threads = workers->threads, .processes = 1}, &tasks, NULL, 0);
}
