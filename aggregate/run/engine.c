#include "aggregate/run/engine.h"

#include "aggregate/run/index.h"

/* A task is a block of one source's ranks. Blocks depend on the data alone, which keeps the order of merging the same
 * for any number of workers. They are large enough to make merging cheap, and small enough to keep one host's threads
 * busy, also where few bytes stand for much work, as those of events do. */
enum { CHEAP_BLOCK_BYTES = 1 << 18, MAX_BLOCKS_PER_SOURCE = 32, ENOUGH_BLOCKS = 64, PLENTY_OF_BLOCKS = 1024 };

typedef struct jsi_deferred_pass {
    jsi_pass pass;
    jsi_table *results;
    size_t result_count;
    struct jsi_deferred_pass *next;
} listed_pass;

typedef struct {
    const jsi_job *job;
    const listed_pass *passes;         /* the first says which ranks and times are read */
    size_t result_count;               /* of them all */
    JSI_ARRAY(const jsi_rank *) ranks; /* by source */
    JSI_ARRAY(size_t) block_starts;    /* and at last the end */
} plan;

bool jsi_has_detail(const jsi_rank *rank, const void *context) {
    (void)context;
    return rank->index.has_detail;
}

static int by_source(const void *left, const void *right) {
    const jsi_rank *a = *(const jsi_rank *const *)left, *b = *(const jsi_rank *const *)right;
    return a->source != b->source ? JSI_ORDER(a->source, b->source) : JSI_ORDER(a->rank, b->rank);
}

static void make_blocks(plan *work) {
    const jsi_pass *pass = &work->passes->pass;
    uint64_t *source_bytes = JSI_NEW(uint64_t, work->job->sources.count), all_bytes = 0, block_bytes = 0;
    JSI_EACH (rank, work->job->ranks) {
        if (!(rank->in_scope || pass->whole_run) || (pass->takes && !pass->takes(rank, pass->context))) continue;
        JSI_PUSH(work->ranks, rank);
        source_bytes[rank->source] += rank->index.stored_bytes;
        all_bytes += rank->index.stored_bytes;
    }
    JSI_SORT(work->ranks, by_source);
    uint64_t least_bytes = JSI_MAX(JSI_MIN(CHEAP_BLOCK_BYTES, all_bytes / ENOUGH_BLOCKS), all_bytes / PLENTY_OF_BLOCKS);
    for (size_t i = 0; i < work->ranks.count; i++) {
        const jsi_rank *rank = work->ranks.items[i];
        if (i == 0 || rank->source != work->ranks.items[i - 1]->source ||
            block_bytes >= JSI_MAX(least_bytes, source_bytes[rank->source] / MAX_BLOCKS_PER_SOURCE)) {
            JSI_PUSH(work->block_starts, i);
            block_bytes = 0;
        }
        block_bytes += rank->index.stored_bytes;
    }
    JSI_PUSH(work->block_starts, work->ranks.count);
    free(source_bytes);
}

static size_t source_of_block(size_t block, const void *context) {
    const plan *work = context;
    return work->ranks.items[work->block_starts.items[block]]->source;
}

jsi_span jsi_scope_span(const jsi_job *job) {
    return (jsi_span){job->scope->from_ns, job->scope->until_ns ? job->scope->until_ns : UINT64_MAX};
}

static jsi_span span_of(const plan *work) {
    if (work->passes->pass.span) return *work->passes->pass.span;
    if (work->passes->pass.whole_run) return (jsi_span){0, UINT64_MAX};
    return jsi_scope_span(work->job);
}

static void map_block(size_t block, unsigned thread, jsi_table *out, const void *context) {
    const plan *work = context;
    jsi_stream *stream = &work->job->streams[thread];
    jsi_index_fetch(work->job, &work->job->sources.items[source_of_block(block, work)]);
    for (size_t i = work->block_starts.items[block]; i < work->block_starts.items[block + 1]; i++) {
        jsi_stream_open(stream, work->job, work->ranks.items[i], span_of(work), work->passes->next);
        stream->remarks = &out[work->result_count];
        jsi_table *own = out;
        for (const listed_pass *each = work->passes; each; own += each->result_count, each = each->next) {
            jsi_stream_rewind(stream, each->pass.wanted);
            each->pass.map(stream, own, each->pass.context);
        }
    }
}

static void run_together(const jsi_job *job, const listed_pass *passes) {
    plan work = {.job = job, .passes = passes};
    make_blocks(&work);
    jsi_workers workers = *job->workers;
    if (passes->pass.one_thread) workers.threads = 1;

    /* The streams' remarks travel as one more table. */
    JSI_ARRAY(jsi_table) tables = {0};
    for (const listed_pass *each = passes; each; each = each->next)
        for (size_t i = 0; i < each->result_count; i++) JSI_PUSH(tables, each->results[i]);
    work.result_count = tables.count;
    JSI_PUSH(tables, job->work->remarks);
    jsi_tasks tasks = {passes->pass.title, work.block_starts.count - 1, source_of_block, map_block, &work};
    jsi_workers_run(&workers, &tasks, tables.items, tables.count);
    const jsi_table *merged = tables.items;
    for (const listed_pass *each = passes; each; each = each->next) {
        for (size_t i = 0; i < each->result_count; i++) each->results[i] = *merged++;
        job->work->summaries_read |= each->pass.wanted & JSI_WANT(EPOCH) && !each->pass.takes && !each->pass.span;
    }
    job->work->remarks = *merged;

    jsi_catalog_share(job->catalog, job->workers);
    free(tables.items);
    free(work.ranks.items);
    free(work.block_starts.items);
}

void jsi_run_pass(const jsi_job *job, const jsi_pass *pass, jsi_table *results, size_t result_count) {
    bool reads_the_scope = !pass->takes && !pass->whole_run && !pass->span && !pass->one_thread;
    listed_pass first = {*pass, results, result_count, reads_the_scope ? job->work->deferred : NULL};
    if (reads_the_scope) job->work->deferred = NULL;
    run_together(job, &first);
}

typedef struct {
    listed_pass listed;
    jsi_table results[JSI_COUNT(((jsi_shared_pass *)0)->results)];
    bool is_open; /* requested, and not yet finished */
} request;

static void drop_results(void *unclaimed) {
    request *asked = unclaimed;
    for (size_t i = 0; asked->is_open && i < asked->listed.result_count; i++) jsi_table_free(&asked->results[i]);
}

static request *open_request(const jsi_job *job, const jsi_shared_pass *shared) {
    request *asked;
    if (JSI_IS_NEW_RESULT(job, asked, shared->pass.map)) jsi_release_at_close(job, drop_results, asked);
    if (asked->is_open) return asked;
    size_t count = JSI_COUNT(shared->results);
    while (!shared->results[count - 1].row_bytes) count--;
    *asked = (request){{shared->pass, asked->results, count, job->work->deferred}, .is_open = true};
    memcpy(asked->results, shared->results, sizeof asked->results);
    job->work->deferred = &asked->listed;
    return asked;
}

void jsi_request_pass(const jsi_job *job, const jsi_shared_pass *shared) { open_request(job, shared); }

void jsi_finish_pass(const jsi_job *job, const jsi_shared_pass *shared, jsi_table *results) {
    request *asked = open_request(job, shared);
    const listed_pass *waiting = job->work->deferred;
    while (waiting && waiting != &asked->listed) waiting = waiting->next;
    if (waiting) run_together(job, JSI_TAKE(job->work->deferred));
    memcpy(results, asked->results, asked->listed.result_count * sizeof *results);
    asked->is_open = false;
}
