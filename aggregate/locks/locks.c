#include "aggregate/locks/locks.h"

#include "aggregate/run/engine.h"

enum { WAITS, RANKS, TABLES };

typedef struct {
    uint64_t key, path;
    uint32_t rank, thread;
    uint64_t is_join;
    double share, time_ns;
} wait_row;

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    if (!jsi_stream_attribute(stream, JSI_KEY_SEES_SLEEP)) return;
    const jsi_rank *rank = stream->rank;
    jsi_table own = JSI_KEYED(wait_row, jsi_keep_first);
    double seen_ns = 0;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_window_record *window = &record->window;
        const jsi_lock_wait *wait = &record->lock_wait;
        if (window->reason != JSI_WINDOW_PLANNED || window->source == JSI_SOURCE_TRIGGER) continue;
        if (record->type == JSI_RECORD_WINDOW) {
            seen_ns += (double)(window->end_ns - window->begin_ns) / window->chance;
            continue;
        }
        wait_row *row = jsi_table_row(&own, (uint64_t)wait->thread << 32 | wait->path);
        *row = (wait_row){row->key,
                          jsi_stream_path_key(stream, wait->path),
                          rank->rank,
                          wait->thread,
                          wait->is_join,
                          0,
                          row->time_ns + (double)wait->weight_ns / window->chance};
    }
    double span_ns = jsi_overlap((double)rank->start_ns, (double)rank->end_ns, (double)stream->job->from_ns,
                                 (double)stream->job->until_ns);
    JSI_EACH_ROW (wait_row, row, own) {
        /* A short run's end may have no window, and what came before it is not stretched over it. */
        row->time_ns = fmin(row->time_ns / seen_ns, 1) * fmin(span_ns, seen_ns);
        row->share = row->time_ns / span_ns;
    }
    jsi_table_add(&out[WAITS], own.items, own.count);
    jsi_table_add(&out[RANKS], &(uint64_t){rank->rank}, seen_ns > 0);
    jsi_table_free(&own);
}

/* False for the waits of MPI's, OpenMP's and other runtimes' threads. */
static bool classify(const jsi_job *job, const wait_row *wait, jsi_lock_kind *kind) {
    static const char *const names[] = {[JSI_LOCK_MUTEX] = "pthread_mutex",
                                        [JSI_LOCK_CONDITION] = "pthread_cond",
                                        [JSI_LOCK_JOIN] = "pthread_join",
                                        [JSI_LOCK_RWLOCK] = "pthread_rwlock",
                                        [JSI_LOCK_BARRIER] = "pthread_barrier"};
    jsi_stack stack;
    jsi_stack_of(job, wait->path, &stack);
    *kind = wait->is_join ? JSI_LOCK_JOIN : JSI_LOCK_OTHER;
    size_t at = 0;
    for (; at < stack.count && stack.frames[at]->kind == JSI_CODE_RUNTIME; at++)
        for (jsi_lock_kind each = 0; each < JSI_COUNT(names); each++)
            if (strstr(stack.frames[at]->function, names[each])) *kind = each;
    return at < stack.count && stack.frames[at]->kind == JSI_CODE_PROGRAM &&
           (*kind == JSI_LOCK_BARRIER || !jsi_waits_for_threads(job, wait->path));
}

/* The innermost frame of the program's that is not in a system's header, as std::mutex::lock is. */
static const jsi_frame *caller_of(const jsi_job *job, uint64_t path) {
    const jsi_frame *caller = jsi_program_frame(job, path);
    jsi_stack stack;
    jsi_stack_of(job, path, &stack);
    for (size_t i = 0; i < stack.count && caller->file && strstr(caller->file, "/include/"); i++)
        if (stack.frames[i]->kind == JSI_CODE_PROGRAM && stack.frames[i]->file &&
            !strstr(stack.frames[i]->file, "/include/"))
            return stack.frames[i];
    return caller;
}

static uint64_t site_key(const jsi_lock_row *row) {
    return jsi_hash_pair(row->frame->function_key, (uint64_t)row->frame->line << 8 | row->kind);
}

static void merge_rows(void *into, const void *from) {
    jsi_lock_row *a = into;
    const jsi_lock_row *b = from;
    a->time_ns += b->time_ns;
    a->share += b->share;
    a->threads += b->threads;
}

static int by_number(const void *a, const void *b) { return JSI_ORDER(*(const uint64_t *)a, *(const uint64_t *)b); }

const jsi_lock_waits *jsi_find_lock_waits(const jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_LIST(wait_row), JSI_LIST(uint64_t)};
    jsi_run_pass(
        job, &(jsi_pass){"Adding up locks", JSI_WANT(WINDOW) | JSI_WANT(LOCK_WAIT), sum_rank, .takes = jsi_has_detail},
        tables, TABLES);
    jsi_lock_waits *all = JSI_RESULT(job, jsi_lock_waits);
    jsi_table_sort(&tables[RANKS], by_number);
    JSI_EACH_ROW (uint64_t, rank, tables[RANKS]) jsi_add_rank(&all->traced_ranks, (uint32_t)*rank);
    jsi_keep_ranks(job, all->traced_ranks);
    jsi_table threads = JSI_KEYED(jsi_lock_row, merge_rows), sites = threads;
    JSI_EACH_ROW (wait_row, wait, tables[WAITS]) {
        jsi_lock_row row = {.rank = wait->rank, .thread = wait->thread, .time_ns = wait->time_ns, .share = wait->share};
        if (!classify(job, wait, &row.kind) || !jsi_program_frame(job, wait->path)) continue;
        row.frame = caller_of(job, wait->path);
        row.key = jsi_hash_pair(site_key(&row), (uint64_t)row.rank << 32 | row.thread);
        jsi_table_add(&threads, &row, 1);
    }
    JSI_EACH_ROW (jsi_lock_row, row, threads)
        jsi_table_add(&sites, &(jsi_lock_row){site_key(row), row->kind, row->frame, 0, 0, 1, row->time_ns, row->share},
                      1);
    JSI_EACH_ROW (jsi_lock_row, site, sites) site->share /= (double)site->threads;
    JSI_TAKE_ROWS(job, all->threads, threads);
    JSI_TAKE_ROWS(job, all->sites, sites);
    JSI_SORT_WORST_FIRST(all->threads, time_ns);
    JSI_SORT_WORST_FIRST(all->sites, time_ns);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return all;
}
