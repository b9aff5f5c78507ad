#include "aggregate/run/engine.h"

#include "aggregate/run/index.h"

/* A task is a block of one source's ranks. Blocks depend on the data alone, which keeps the order of merging the same
 * for every workers. They are large enough to make merging cheap, and small enough to keep one host's threads busy,
 * also where few bytes stand for much work, as those of events do. */
enum { CHEAP_BLOCK_BYTES = 1 << 18, MAX_BLOCKS_PER_SOURCE = 32, ENOUGH_BLOCKS = 64 };

typedef struct {
    jsi_job *job;
    const jsi_pass *pass;
    size_t result_count;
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
    const jsi_pass *pass = work->pass;
    uint64_t *source_bytes = JSI_NEW(uint64_t, work->job->sources.count), all_bytes = 0, block_bytes = 0;
    JSI_EACH (rank, work->job->ranks) {
        if (!(rank->in_scope || pass->whole_run) || (pass->takes && !pass->takes(rank, pass->context))) continue;
        JSI_PUSH(work->ranks, rank);
        source_bytes[rank->source] += rank->index.stored_bytes;
        all_bytes += rank->index.stored_bytes;
    }
    JSI_SORT(work->ranks, by_source);
    uint64_t least_bytes = JSI_MIN(CHEAP_BLOCK_BYTES, all_bytes / ENOUGH_BLOCKS);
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
    if (work->pass->span) return *work->pass->span;
    if (work->pass->whole_run) return (jsi_span){0, UINT64_MAX};
    return jsi_scope_span(work->job);
}

static void map_block(size_t block, unsigned thread, jsi_table *out, const void *context) {
    const plan *work = context;
    jsi_stream *stream = &work->job->streams[thread];
    jsi_index_fetch(work->job, &work->job->sources.items[source_of_block(block, work)]);
    for (size_t i = work->block_starts.items[block]; i < work->block_starts.items[block + 1]; i++) {
        jsi_stream_open(stream, work->ranks.items[i], span_of(work), &out[work->result_count]);
        jsi_stream_rewind(stream, work->pass->wanted);
        work->pass->map(stream, out, work->pass->context);
    }
}

void jsi_run_pass(jsi_job *job, const jsi_pass *pass, jsi_table *results, size_t result_count) {
    plan work = {.job = job, .pass = pass, .result_count = result_count};
    make_blocks(&work);
    jsi_workers workers = *job->workers;
    if (pass->one_thread) workers.threads = 1;

    /* The streams' remarks travel as one more table. */
    jsi_table *tables = JSI_NEW(jsi_table, result_count + 1);
    for (size_t i = 0; i < result_count; i++) tables[i] = results[i];
    tables[result_count] = job->remarks;
    jsi_tasks tasks = {pass->title, work.block_starts.count - 1, source_of_block, map_block, &work};
    jsi_workers_run(&workers, &tasks, tables, result_count + 1);
    for (size_t i = 0; i < result_count; i++) results[i] = tables[i];
    job->remarks = tables[result_count];

    jsi_catalog_share(job->catalog, job->workers);
    job->summaries_read |= pass->wanted & JSI_WANT(EPOCH) && !pass->takes && !pass->span;
    free(tables);
    free(work.ranks.items);
    free(work.block_starts.items);
}
