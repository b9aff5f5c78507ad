#include "aggregate/parallel/shuffle.h"

#include "aggregate/parallel/scratch.h"

/* Batches are dealt into buckets by their groups, and each bucket is a task that is sorted in memory. */
enum { STORED_BYTES_PER_BUCKET = 1 << 13, MIN_BUCKETS = 16 };
/* A thread holds a block for each bucket, which bounds their number. Smaller blocks would cost too many writes, and the
 * kernel takes longer over any that do not fill whole pages. */
enum { MAX_BUCKETS = 512, BLOCK_BYTES = 1 << 14 };
/* A larger bucket is dealt again, into parts that suit the cache. */
enum { MAX_BUCKET_BYTES = 1 << 23, PART_BYTES = 1 << 19 };

/* One thread's batches for one bucket. In the file, each block's batches are followed by the place of the one before
 * it. */
typedef struct {
    jsi_buffer held;
    jsi_scratch_place last;
    uint64_t size_bytes; /* of the batches, held or written */
} block_chain;

/* A thread's own memory. The gap keeps threads off each other's cache lines. */
typedef struct {
    jsi_packer packer;
    jsi_buffer batches;
    jsi_unpacker unpacker;
    char gap[128];
} workspace;

struct jsi_shuffle {
    const jsi_workers *workers;
    size_t row_bytes, bucket_count;
    unsigned depth;            /* how often its batches were dealt before */
    block_chain *block_chains; /* by thread, then bucket */
    workspace *workspaces;     /* by thread */
    jsi_scratch scratch;
    const jsi_reduction *reduction;
};

/* ---- Buckets ---- */

static jsi_shuffle empty_buckets(const jsi_workers *workers, size_t row_bytes, uint64_t more_buckets) {
    size_t count = JSI_MIN(MIN_BUCKETS + more_buckets, MAX_BUCKETS);
    return (jsi_shuffle){workers, row_bytes, count, .block_chains = JSI_NEW(block_chain, count * workers->threads),
                         .scratch = jsi_scratch_open(workers)};
}

jsi_shuffle *jsi_shuffle_new(const jsi_workers *workers, size_t row_bytes, uint64_t stored_bytes) {
    jsi_shuffle *shuffle = JSI_NEW(jsi_shuffle, 1);
    *shuffle = empty_buckets(workers, row_bytes, stored_bytes / STORED_BYTES_PER_BUCKET);
    shuffle->workspaces = JSI_NEW(workspace, workers->threads);
    return shuffle;
}

static void put_batch(jsi_shuffle *shuffle, unsigned thread, const jsi_batch *batch) {
    size_t bucket = jsi_hash_pair(batch->group, shuffle->depth) % shuffle->bucket_count;
    block_chain *own = &shuffle->block_chains[thread * shuffle->bucket_count + bucket];
    jsi_need(JSI_RESERVE(own->held, BLOCK_BYTES));
    if (own->held.count + batch->size_bytes + sizeof own->last > BLOCK_BYTES) {
        jsi_put_bytes(&own->held, &own->last, sizeof own->last);
        own->last = jsi_scratch_write(&shuffle->scratch, thread, own->held.items, BLOCK_BYTES);
        own->last.size_bytes = own->held.count;
        own->held.count = 0;
    }
    jsi_put_bytes(&own->held, batch, batch->size_bytes);
    own->size_bytes += batch->size_bytes;
}

/* Leaves `batches` empty. */
static void put_batches(jsi_shuffle *shuffle, unsigned thread, jsi_buffer *batches) {
    for (size_t at = 0; at < batches->count; at += jsi_batch_at(batches, at)->size_bytes)
        put_batch(shuffle, thread, jsi_batch_at(batches, at));
    batches->count = 0;
}

void jsi_shuffle_put(jsi_shuffle *shuffle, unsigned thread, const void *row, unsigned kind) {
    jsi_packer *packer = &shuffle->workspaces[thread].packer;
    jsi_packer_add(packer, row, shuffle->row_bytes, kind);
    put_batches(shuffle, thread, &packer->closed);
}

static void finish_packing(jsi_shuffle *shuffle) {
    for (unsigned thread = 0; thread < shuffle->workers->threads; thread++) {
        jsi_packer *packer = &shuffle->workspaces[thread].packer;
        jsi_packer_close_all(packer);
        put_batches(shuffle, thread, &packer->closed);
        jsi_packer_free(packer);
    }
}

static uint64_t bucket_bytes(const jsi_shuffle *shuffle, size_t bucket) {
    uint64_t size_bytes = 0;
    for (unsigned thread = 0; thread < shuffle->workers->threads; thread++)
        size_bytes += shuffle->block_chains[thread * shuffle->bucket_count + bucket].size_bytes;
    return size_bytes;
}

/* A block_chain whose file has failed is emptied, so that every loop over it ends. */
static void take_block(jsi_scratch *scratch, block_chain *from, jsi_buffer *taken) {
    size_t before = taken->count;
    jsi_need(jsi_buffer_room(taken, BLOCK_BYTES) && taken->items);
    if (from->held.items) {
        jsi_put_bytes(taken, from->held.items, from->held.count);
        free(from->held.items);
        from->held = (jsi_buffer){0};
    } else if (jsi_scratch_read(scratch, from->last, taken->items + taken->count)) {
        taken->count += from->last.size_bytes - sizeof from->last;
        memcpy(&from->last, taken->items + taken->count, sizeof from->last);
    } else {
        *from = (block_chain){0};
    }
    from->size_bytes -= taken->count - before;
}

/* Fills `taken` from this process' part of a bucket, until it has enough or the bucket is empty. */
static void take_batches(jsi_shuffle *shuffle, size_t bucket, size_t enough_bytes, jsi_buffer *taken) {
    taken->count = 0;
    for (unsigned thread = 0; thread < shuffle->workers->threads; thread++) {
        block_chain *from = &shuffle->block_chains[thread * shuffle->bucket_count + bucket];
        while (from->size_bytes && taken->count < enough_bytes) take_block(&shuffle->scratch, from, taken);
    }
}

/* Moves some of a bucket for each process, and says whether any has more to move. All read before any is sent, and
 * write afterwards, so that none waits for another's file. */
static bool send_buckets_home(jsi_shuffle *shuffle, size_t first) {
    const jsi_workers *workers = shuffle->workers;
    size_t count = JSI_MIN(workers->processes, shuffle->bucket_count - first);
    jsi_buffer *batches = JSI_NEW(jsi_buffer, count), unfinished = {0};
    for (size_t home = 0; home < count; home++) {
        if (home == workers->process) continue;
        take_batches(shuffle, first + home, 1 + MAX_BUCKET_BYTES / workers->processes, &batches[home]);
        if (!unfinished.count && bucket_bytes(shuffle, first + home)) jsi_put_varint(&unfinished, true);
    }
    jsi_workers_gather(workers, &unfinished);
    for (size_t home = 0; home < count; home++) jsi_workers_gather_at(workers, &batches[home], (int)home);
    if (workers->process < count) put_batches(shuffle, 0, &batches[workers->process]);
    for (size_t home = 0; home < count; home++) free(batches[home].items);
    free(batches);
    free(unfinished.items);
    return unfinished.count > 0;
}

/* ---- Reducing ---- */

typedef struct {
    const jsi_reduction *reduction;
    unsigned thread;
    jsi_table *out;
} reducing;

static void reduce_key(void *rows, size_t count, void *context) {
    const reducing *task = context;
    task->reduction->reduce(rows, count, task->thread, task->out, task->reduction->context);
}

static void reduce_whole(jsi_shuffle *shuffle, size_t bucket, unsigned thread, jsi_table *out) {
    workspace *work = &shuffle->workspaces[thread];
    take_batches(shuffle, bucket, SIZE_MAX, &work->batches);
    if (JSI_LOAD(shuffle->scratch.failure)) return;
    jsi_unpack_by_key(&work->unpacker, &work->batches, shuffle->row_bytes, reduce_key,
                      &(reducing){shuffle->reduction, thread, out});
}

/* The parts have a file of their own, which gives its room back as soon as they are done. A part that gets most of
 * the batches is mostly one group, which no dealing can divide. */
static void reduce_in_parts(jsi_shuffle *shuffle, size_t bucket, unsigned thread, jsi_table *out) {
    static const jsi_workers alone = {.threads = 1, .processes = 1};
    uint64_t size_bytes = bucket_bytes(shuffle, bucket);
    jsi_shuffle parts = empty_buckets(&alone, shuffle->row_bytes, size_bytes / PART_BYTES);
    parts.depth = shuffle->depth + 1;
    parts.workspaces = shuffle->workspaces;
    parts.reduction = shuffle->reduction;
    while (bucket_bytes(shuffle, bucket)) {
        take_batches(shuffle, bucket, BLOCK_BYTES, &shuffle->workspaces[thread].batches);
        put_batches(&parts, 0, &shuffle->workspaces[thread].batches);
    }
    for (size_t part = 0; part < parts.bucket_count; part++) {
        uint64_t part_bytes = bucket_bytes(&parts, part);
        if (part_bytes > MAX_BUCKET_BYTES && part_bytes <= size_bytes / 2)
            reduce_in_parts(&parts, part, thread, out);
        else
            reduce_whole(&parts, part, thread, out);
    }
    if (parts.scratch.failure) JSI_STORE(shuffle->scratch.failure, parts.scratch.failure);
    jsi_scratch_close(&parts.scratch, NULL);
    free(parts.block_chains);
}

static void reduce_bucket(size_t bucket, unsigned thread, jsi_table *out, const void *context) {
    jsi_shuffle *shuffle = (jsi_shuffle *)context;
    if (bucket_bytes(shuffle, bucket) > MAX_BUCKET_BYTES)
        reduce_in_parts(shuffle, bucket, thread, out);
    else
        reduce_whole(shuffle, bucket, thread, out);
}

bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error) {
    finish_packing(shuffle);
    unsigned processes = shuffle->workers->processes;
    for (size_t first = 0; processes > 1 && first < shuffle->bucket_count;)
        if (!send_buckets_home(shuffle, first)) first += processes;
    shuffle->reduction = reduction;
    jsi_tasks tasks = {reduction->title, shuffle->bucket_count, NULL, reduce_bucket, shuffle};
    jsi_workers_run(shuffle->workers, &tasks, results, result_count);
    return jsi_shuffle_close(shuffle, error);
}

bool jsi_shuffle_close(jsi_shuffle *shuffle, jsi_error *error) {
    bool sound = jsi_scratch_close(&shuffle->scratch, error);
    for (size_t i = 0; i < shuffle->bucket_count * shuffle->workers->threads; i++)
        free(shuffle->block_chains[i].held.items);
    for (workspace *work = shuffle->workspaces; work < shuffle->workspaces + shuffle->workers->threads; work++) {
        jsi_packer_free(&work->packer);
        free(work->batches.items);
        jsi_unpacker_free(&work->unpacker);
    }
    free(shuffle->workspaces);
    free(shuffle->block_chains);
    free(shuffle);
    return sound;
}
