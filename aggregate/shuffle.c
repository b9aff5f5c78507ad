#include "aggregate/shuffle.h"

#include "aggregate/scratch.h"

/* Keys are dealt into buckets, each of which is sorted in memory. Their number follows from the data alone, which
 * keeps the order of merging the same for every team, and gives a bucket a few MB of rows. */
enum { STORED_BYTES_PER_BUCKET = 1 << 17, LEAST_BUCKETS = 16, MOST_BUCKETS = 4096 };
/* A thread holds this much for each bucket, and then writes it as a block. */
enum { BLOCK_BYTES = 1 << 14 };

typedef struct {
    uint64_t at, size_bytes;
} block;

/* One thread's rows for one bucket. In the file, each block ends with the place of the one before it. */
typedef struct {
    jsi_buffer held;
    block last;
} pile;

struct jsi_shuffle {
    const jsi_team *team;
    size_t row_bytes, bucket_count;
    pile *piles; /* by thread, then bucket */
    jsi_scratch scratch;
    const jsi_reduction *reduction;
};

jsi_shuffle *jsi_shuffle_new(const jsi_job *job, size_t row_bytes) {
    uint64_t stored_bytes = 0;
    JSI_EACH (rank, job->ranks) stored_bytes += rank->index.has_detail ? rank->index.stored_bytes : 0;
    size_t buckets = JSI_MIN(LEAST_BUCKETS + stored_bytes / STORED_BYTES_PER_BUCKET, MOST_BUCKETS);
    jsi_shuffle *shuffle = JSI_NEW(jsi_shuffle, 1);
    *shuffle =
        (jsi_shuffle){job->team, row_bytes, buckets, JSI_NEW(pile, buckets * job->team->threads), .reduction = NULL};
    jsi_scratch_open(&shuffle->scratch);
    return shuffle;
}

static void add_row(jsi_shuffle *shuffle, pile *rows, const void *row) {
    jsi_put_bytes(&rows->held, row, shuffle->row_bytes);
    if (rows->held.count >= BLOCK_BYTES) jsi_put_bytes(&rows->held, &rows->last, sizeof rows->last);
    jsi_need(!rows->held.failed);
    if (rows->held.count < BLOCK_BYTES) return;
    size_t size = rows->held.count;
    rows->last = (block){jsi_scratch_write(&shuffle->scratch, rows->held.items, size), size};
    rows->held.count = 0;
}

static uint64_t key_of(const void *row) { return *(const uint64_t *)row; }

void jsi_shuffle_put(jsi_shuffle *shuffle, const jsi_stream *stream, const void *row) {
    size_t bucket = jsi_slot(key_of(row), 32) % shuffle->bucket_count;
    add_row(shuffle, &shuffle->piles[stream->thread * shuffle->bucket_count + bucket], row);
}

/* Empties this process' part of a bucket into a new buffer. */
static jsi_buffer take_bucket(jsi_shuffle *shuffle, size_t bucket) {
    jsi_buffer all = {0};
    for (unsigned thread = 0; thread < shuffle->team->threads; thread++) {
        pile *rows = &shuffle->piles[thread * shuffle->bucket_count + bucket];
        jsi_put_bytes(&all, rows->held.items, rows->held.count);
        for (block next = rows->last; next.size_bytes;) {
            jsi_need(jsi_buffer_room(&all, next.size_bytes) && all.items);
            if (!jsi_scratch_read(&shuffle->scratch, next.at, all.items + all.count, next.size_bytes)) break;
            all.count += next.size_bytes - sizeof next;
            memcpy(&next, all.items + all.count, sizeof next);
        }
        free(rows->held.items);
        *rows = (pile){0};
    }
    jsi_need(!all.failed);
    return all;
}

static void send_bucket_home(jsi_shuffle *shuffle, size_t bucket) {
    jsi_buffer rows = take_bucket(shuffle, bucket);
    jsi_team_gather_at(shuffle->team, &rows, (int)(bucket % shuffle->team->processes));
    for (size_t at = 0; at < rows.count; at += shuffle->row_bytes)
        add_row(shuffle, &shuffle->piles[bucket], rows.items + at);
    free(rows.items);
}

static int by_key_then_bytes(const void *a, const void *b, void *row_bytes) {
    return key_of(a) != key_of(b) ? JSI_ORDER(key_of(a), key_of(b)) : memcmp(a, b, *(const size_t *)row_bytes);
}

static void reduce_bucket(size_t bucket, unsigned thread, jsi_table *out, const void *context) {
    jsi_shuffle *shuffle = (jsi_shuffle *)context;
    jsi_buffer rows = take_bucket(shuffle, bucket);
    size_t size = shuffle->row_bytes, count = JSI_LOAD(shuffle->scratch.failure) ? 0 : rows.count / size;
    if (count) qsort_r(rows.items, count, size, by_key_then_bytes, &size);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && key_of(rows.items + end * size) == key_of(rows.items + first * size)) end++;
        shuffle->reduction->reduce(rows.items + first * size, end - first, thread, out, shuffle->reduction->context);
    }
    free(rows.items);
}

bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error) {
    for (size_t bucket = 0; shuffle->team->processes > 1 && bucket < shuffle->bucket_count; bucket++)
        send_bucket_home(shuffle, bucket);
    shuffle->reduction = reduction;
    jsi_tasks tasks = {reduction->title, shuffle->bucket_count, NULL, reduce_bucket, shuffle};
    jsi_team_run(shuffle->team, &tasks, results, result_count);
    bool sound = jsi_scratch_close(&shuffle->scratch, shuffle->team, error);
    free(shuffle->piles);
    free(shuffle);
    return sound;
}
