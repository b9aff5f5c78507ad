#include "aggregate/team.h"

#include <pthread.h>
#include <sched.h>

/* Tasks are merged after each round, which bounds the partial results held at once. A round is long enough for the
 * wait for its last task not to matter. */
enum { ROUND_TASKS_PER_PROCESS = 256 };

typedef struct {
    const jsi_team *team;
    const jsi_tasks *tasks;
    jsi_table *results;
    size_t result_count;
    size_t first, end, next;
    jsi_buffer *partials; /* for each task of the round, its packed tables */
} task_round;

typedef struct {
    task_round *round;
    unsigned thread;
    pthread_t id;
} worker;

jsi_team jsi_team_of_threads(unsigned threads) {
    cpu_set_t cpus;
    if (!threads) threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
    return (jsi_team){.threads = threads, .processes = 1};
}

void jsi_team_gather(const jsi_team *team, jsi_buffer *bytes) { jsi_team_gather_at(team, bytes, JSI_EVERYONE); }

void jsi_team_gather_at(const jsi_team *team, jsi_buffer *bytes, int receiver) {
    jsi_need(!bytes->failed);
    if (team->processes == 1) return;
    uint64_t *sizes = JSI_NEW(uint64_t, team->processes), total = 0;
    team->transport->gather_sizes(bytes->count, sizes);
    bool receives = receiver == JSI_EVERYONE || receiver == (int)team->process;
    for (unsigned i = 0; receives && i < team->processes; i++) total += sizes[i];
    uint8_t *all = jsi_allocate(total, 1);
    team->transport->gather(bytes->items, sizes, receives ? all : NULL, receiver);
    free(sizes);
    free(bytes->items);
    *bytes = (jsi_buffer){.items = all, .count = total, .capacity = total};
}

static size_t padded(size_t size) { return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t); }

/* The task's number, then each table's count and rows. Padding keeps the rows aligned where they lie. */
static void pack(jsi_buffer *into, size_t task, const jsi_table *tables, size_t count) {
    size_t size = sizeof(uint64_t);
    for (size_t i = 0; i < count; i++) size += sizeof(uint64_t) + padded(tables[i].count * tables[i].row_bytes);
    jsi_need(JSI_RESERVE(*into, size));
    jsi_put_fixed(into, task, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        jsi_put_fixed(into, tables[i].count, sizeof(uint64_t));
        jsi_put_bytes(into, tables[i].items, tables[i].count * tables[i].row_bytes);
        into->count = padded(into->count);
    }
}

/* Steps over one task's tables, and adds them to the results if asked. Returns the task's number. */
static size_t unpack(jsi_cursor *in, const task_round *round, bool merge) {
    size_t task = jsi_get_fixed(in, sizeof(uint64_t));
    for (size_t i = 0; i < round->result_count; i++) {
        size_t count = jsi_get_fixed(in, sizeof(uint64_t));
        if (merge) jsi_table_add(&round->results[i], in->at, count);
        in->at += padded(count * round->results[i].row_bytes);
    }
    return task;
}

static void *work(void *argument) {
    const worker *self = argument;
    task_round *round = self->round;
    const jsi_tasks *tasks = round->tasks;
    const jsi_team *team = round->team;
    jsi_table *out = JSI_NEW(jsi_table, round->result_count);
    for (size_t i = 0; i < round->result_count; i++)
        out[i] = (jsi_table){.row_bytes = round->results[i].row_bytes, .merge = round->results[i].merge};
    for (size_t task; (task = JSI_SHARED_ADD(round->next, 1)) < round->end;) {
        size_t home = tasks->home ? tasks->home(task, tasks->context) : task;
        if (home % team->processes != team->process) continue;
        if (self->thread == 0 && team->progress) team->progress(tasks->title, (double)task / (double)tasks->count);
        tasks->work(task, self->thread, out, tasks->context);
        pack(&round->partials[task - round->first], task, out, round->result_count);
        for (size_t i = 0; i < round->result_count; i++) jsi_table_clear(&out[i]);
    }
    for (size_t i = 0; i < round->result_count; i++) jsi_table_free(&out[i]);
    free(out);
    return NULL;
}

/* Where a thread cannot be started, the others do its share. */
static void work_on_threads(task_round *round) {
    size_t wanted = JSI_MIN(round->team->threads, round->end - round->first);
    worker *workers = JSI_NEW(worker, wanted);
    unsigned started = 1;
    for (; started < wanted; started++) {
        workers[started] = (worker){.round = round, .thread = started};
        if (pthread_create(&workers[started].id, NULL, work, &workers[started]) != 0) break;
    }
    work(&(worker){.round = round});
    for (unsigned i = 1; i < started; i++) pthread_join(workers[i].id, NULL);
    free(workers);
}

static void merge_round(const task_round *round) {
    size_t count = round->end - round->first;
    jsi_buffer all = {0};
    for (size_t i = 0; i < count; i++) {
        jsi_cursor partial = jsi_cursor_over(round->partials[i].items, round->partials[i].count);
        if (round->team->processes == 1)
            unpack(&partial, round, true);
        else
            jsi_put_bytes(&all, partial.at, jsi_cursor_left(&partial));
        free(round->partials[i].items);
    }
    if (round->team->processes == 1) return;
    jsi_team_gather(round->team, &all);
    jsi_cursor *by_task = JSI_NEW(jsi_cursor, count);
    for (jsi_cursor in = jsi_cursor_over(all.items, all.count); jsi_cursor_left(&in);) {
        jsi_cursor start = in;
        by_task[unpack(&in, round, false) - round->first] = start;
    }
    for (size_t i = 0; i < count; i++) unpack(&by_task[i], round, true);
    free(by_task);
    free(all.items);
}

void jsi_team_run(const jsi_team *team, const jsi_tasks *tasks, jsi_table *results, size_t result_count) {
    size_t round_tasks = (size_t)ROUND_TASKS_PER_PROCESS * team->processes;
    for (size_t first = 0; first < tasks->count; first += round_tasks) {
        size_t end = JSI_MIN(first + round_tasks, tasks->count);
        task_round round = {team, tasks, results, result_count, first, end, first, JSI_NEW(jsi_buffer, end - first)};
        work_on_threads(&round);
        merge_round(&round);
        free(round.partials);
    }
    if (team->progress) team->progress(tasks->title, 1);
}
