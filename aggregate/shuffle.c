#include "aggregate/shuffle.h"

#include "aggregate/scratch.h"

/* Keys are dealt into buckets, each of which is sorted in memory. Their number follows from the data alone, which
 * keeps the order of merging the same for every team, and gives a bucket about a MB of rows, which stays in a cache. */
enum { STORED_BYTES_PER_BUCKET = 1 << 13, LEAST_BUCKETS = 16 };
/* A thread holds a block for each bucket, which bounds their number. Smaller blocks would cost too many writes, and the
 * kernel takes longer over any that do not fill whole pages. */
enum { MOST_BUCKETS = 512, BLOCK_BYTES = 1 << 14 };
/* A larger bucket is dealt again, into parts that suit the cache. */
enum { MOST_BUCKET_BYTES = 1 << 22, PART_BYTES = 1 << 19 };

/* One thread's rows for one bucket. In the file, each block's rows are followed by the place of the one before it. */
typedef struct {
    jsi_buffer held;
    jsi_scratch_place last;
    uint64_t size_bytes; /* of the rows, held or written */
} pile;

/* A thread's memory for reducing, kept from one bucket to the next. */
typedef struct {
    jsi_buffer rows, sorted;
    JSI_ARRAY(size_t) slot_ends;
} workspace;

struct jsi_shuffle {
    const jsi_team *team;
    size_t row_bytes, bucket_count;
    unsigned depth;        /* how often its rows were dealt before */
    pile *piles;           /* by thread, then bucket */
    workspace *workspaces; /* by thread */
    jsi_scratch scratch;
    const jsi_reduction *reduction;
};

/* ---- Buckets ---- */

static jsi_shuffle empty_buckets(const jsi_team *team, size_t row_bytes, uint64_t more_buckets) {
    size_t count = JSI_MIN(LEAST_BUCKETS + more_buckets, MOST_BUCKETS);
    return (jsi_shuffle){team, row_bytes, count, .piles = JSI_NEW(pile, count * team->threads),
                         .scratch = jsi_scratch_open(team)};
}

jsi_shuffle *jsi_shuffle_new(const jsi_job *job, size_t row_bytes) {
    uint64_t stored_bytes = 0;
    JSI_EACH (rank, job->ranks) stored_bytes += rank->index.has_detail ? rank->index.stored_bytes : 0;
    jsi_shuffle *shuffle = JSI_NEW(jsi_shuffle, 1);
    *shuffle = empty_buckets(job->team, row_bytes, stored_bytes / STORED_BYTES_PER_BUCKET);
    shuffle->workspaces = JSI_NEW(workspace, job->team->threads);
    return shuffle;
}

static uint64_t key_of(const void *row) { return *(const uint64_t *)row; }

static void put_row(jsi_shuffle *shuffle, unsigned thread, const void *row) {
    uint64_t key = shuffle->depth ? jsi_hash_pair(key_of(row), shuffle->depth) : key_of(row);
    pile *rows = &shuffle->piles[thread * shuffle->bucket_count + jsi_slot(key, 32) % shuffle->bucket_count];
    jsi_need(JSI_RESERVE(rows->held, BLOCK_BYTES));
    jsi_put_bytes(&rows->held, row, shuffle->row_bytes);
    rows->size_bytes += shuffle->row_bytes;
    if (rows->held.count + shuffle->row_bytes + sizeof rows->last <= BLOCK_BYTES) return;
    jsi_put_bytes(&rows->held, &rows->last, sizeof rows->last);
    rows->last = jsi_scratch_write(&shuffle->scratch, thread, rows->held.items, BLOCK_BYTES);
    rows->last.size_bytes = rows->held.count;
    rows->held.count = 0;
}

void jsi_shuffle_put(jsi_shuffle *shuffle, const jsi_stream *stream, const void *row) {
    put_row(shuffle, stream->thread, row);
}

static void put_rows(jsi_shuffle *shuffle, const jsi_buffer *rows) {
    for (size_t at = 0; at < rows->count; at += shuffle->row_bytes) put_row(shuffle, 0, rows->items + at);
}

static uint64_t bucket_bytes(const jsi_shuffle *shuffle, size_t bucket) {
    uint64_t size_bytes = 0;
    for (unsigned thread = 0; thread < shuffle->team->threads; thread++)
        size_bytes += shuffle->piles[thread * shuffle->bucket_count + bucket].size_bytes;
    return size_bytes;
}

/* A pile whose file has failed is emptied, so that every loop over it ends. */
static void take_block(jsi_scratch *scratch, pile *rows, jsi_buffer *taken) {
    size_t before = taken->count;
    jsi_need(jsi_buffer_room(taken, BLOCK_BYTES) && taken->items);
    if (rows->held.items) {
        jsi_put_bytes(taken, rows->held.items, rows->held.count);
        free(rows->held.items);
        rows->held = (jsi_buffer){0};
    } else if (jsi_scratch_read(scratch, rows->last, taken->items + taken->count)) {
        taken->count += rows->last.size_bytes - sizeof rows->last;
        memcpy(&rows->last, taken->items + taken->count, sizeof rows->last);
    } else {
        *rows = (pile){0};
    }
    rows->size_bytes -= taken->count - before;
}

/* Fills `taken` from this process' part of a bucket, until it has enough or the bucket is empty. */
static void take_rows(jsi_shuffle *shuffle, size_t bucket, size_t enough_bytes, jsi_buffer *taken) {
    taken->count = 0;
    for (unsigned thread = 0; thread < shuffle->team->threads; thread++) {
        pile *rows = &shuffle->piles[thread * shuffle->bucket_count + bucket];
        while (rows->size_bytes && taken->count < enough_bytes) take_block(&shuffle->scratch, rows, taken);
    }
}

/* Moves some of a bucket for each process, and says whether any has more to move. All read before any is sent, and
 * write afterwards, so that none waits for another's file. */
static bool send_buckets_home(jsi_shuffle *shuffle, size_t first) {
    const jsi_team *team = shuffle->team;
    size_t count = JSI_MIN(team->processes, shuffle->bucket_count - first);
    jsi_buffer *rows = JSI_NEW(jsi_buffer, count), unfinished = {0};
    for (size_t home = 0; home < count; home++) {
        if (home == team->process) continue;
        take_rows(shuffle, first + home, 1 + MOST_BUCKET_BYTES / team->processes, &rows[home]);
        if (!unfinished.count && bucket_bytes(shuffle, first + home)) jsi_put_varint(&unfinished, true);
    }
    jsi_team_gather(team, &unfinished);
    for (size_t home = 0; home < count; home++) jsi_team_gather_at(team, &rows[home], (int)home);
    if (team->process < count) put_rows(shuffle, &rows[team->process]);
    for (size_t home = 0; home < count; home++) free(rows[home].items);
    free(rows);
    free(unfinished.items);
    return unfinished.count > 0;
}

/* ---- Reducing ---- */

static int by_key_then_bytes(const void *a, const void *b, void *row_bytes) {
    return key_of(a) != key_of(b) ? JSI_ORDER(key_of(a), key_of(b)) : memcmp(a, b, *(const size_t *)row_bytes);
}

/* Deals the rows into about as many slots, by their keys' hashes, so that only the few in each are compared. */
static void sort_rows(workspace *work, size_t count, size_t size) {
    unsigned bits = 1;
    while (bits < 31 && (size_t)2 << bits < count) bits++;
    work->slot_ends.count = (size_t)1 << bits;
    jsi_need(JSI_RESERVE(work->slot_ends, work->slot_ends.count) && JSI_RESERVE(work->sorted, count * size));
    size_t *ends = memset(work->slot_ends.items, 0, work->slot_ends.count * sizeof *ends), begin = 0;
    const uint8_t *rows_end = work->rows.items + count * size;
    for (const uint8_t *row = work->rows.items; row < rows_end; row += size) ends[jsi_slot(key_of(row), bits)]++;
    JSI_EACH (end, work->slot_ends) {
        size_t slot_rows = *end;
        *end = begin;
        begin += slot_rows;
    }
    for (const uint8_t *row = work->rows.items; row < rows_end; row += size)
        memcpy(work->sorted.items + size * ends[jsi_slot(key_of(row), bits)]++, row, size);
    begin = 0;
    JSI_EACH (end, work->slot_ends) {
        if (*end - begin > 1) qsort_r(work->sorted.items + begin * size, *end - begin, size, by_key_then_bytes, &size);
        begin = *end;
    }
}

static void reduce_whole(jsi_shuffle *shuffle, size_t bucket, unsigned thread, jsi_table *out) {
    workspace *work = &shuffle->workspaces[thread];
    take_rows(shuffle, bucket, SIZE_MAX, &work->rows);
    size_t size = shuffle->row_bytes, count = JSI_LOAD(shuffle->scratch.failure) ? 0 : work->rows.count / size;
    if (count) sort_rows(work, count, size);
    uint8_t *rows = work->sorted.items;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && key_of(rows + end * size) == key_of(rows + first * size)) end++;
        shuffle->reduction->reduce(rows + first * size, end - first, thread, out, shuffle->reduction->context);
    }
}

/* The parts have a file of their own, which gives its room back as soon as they are done. A part that gets most of
 * the rows is mostly one key, which no dealing can divide. */
static void reduce_in_parts(jsi_shuffle *shuffle, size_t bucket, unsigned thread, jsi_table *out) {
    static const jsi_team alone = {.threads = 1, .processes = 1};
    uint64_t size_bytes = bucket_bytes(shuffle, bucket);
    jsi_shuffle parts = empty_buckets(&alone, shuffle->row_bytes, size_bytes / PART_BYTES);
    parts.depth = shuffle->depth + 1;
    parts.workspaces = shuffle->workspaces;
    parts.reduction = shuffle->reduction;
    while (bucket_bytes(shuffle, bucket)) {
        take_rows(shuffle, bucket, BLOCK_BYTES, &shuffle->workspaces[thread].rows);
        put_rows(&parts, &shuffle->workspaces[thread].rows);
    }
    for (size_t part = 0; part < parts.bucket_count; part++) {
        uint64_t part_bytes = bucket_bytes(&parts, part);
        if (part_bytes > MOST_BUCKET_BYTES && part_bytes <= size_bytes / 2)
            reduce_in_parts(&parts, part, thread, out);
        else
            reduce_whole(&parts, part, thread, out);
    }
    if (parts.scratch.failure) JSI_STORE(shuffle->scratch.failure, parts.scratch.failure);
    jsi_scratch_close(&parts.scratch, NULL);
    free(parts.piles);
}

static void reduce_bucket(size_t bucket, unsigned thread, jsi_table *out, const void *context) {
    jsi_shuffle *shuffle = (jsi_shuffle *)context;
    if (bucket_bytes(shuffle, bucket) > MOST_BUCKET_BYTES)
        reduce_in_parts(shuffle, bucket, thread, out);
    else
        reduce_whole(shuffle, bucket, thread, out);
}

bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error) {
    unsigned processes = shuffle->team->processes;
    for (size_t first = 0; processes > 1 && first < shuffle->bucket_count;)
        if (!send_buckets_home(shuffle, first)) first += processes;
    shuffle->reduction = reduction;
    jsi_tasks tasks = {reduction->title, shuffle->bucket_count, NULL, reduce_bucket, shuffle};
    jsi_team_run(shuffle->team, &tasks, results, result_count);
    bool sound = jsi_scratch_close(&shuffle->scratch, error);
    for (workspace *work = shuffle->workspaces; work < shuffle->workspaces + shuffle->team->threads; work++) {
        free(work->rows.items);
        free(work->sorted.items);
        free(work->slot_ends.items);
    }
    free(shuffle->workspaces);
    free(shuffle->piles);
    free(shuffle);
    return sound;
}
