#include "aggregate/shuffle.h"

#include "aggregate/scratch.h"

/* Keys are dealt into buckets, each of which is sorted in memory. Their number follows from the data alone, which
 * keeps the order of merging the same for every team, and gives a bucket about a MB of rows, which stays in a cache. */
enum { STORED_BYTES_PER_BUCKET = 1 << 13, LEAST_BUCKETS = 16, MOST_BUCKETS = 4096 };
/* A thread holds a block for each bucket, and writes it when it is full. Smaller ones would cost too many writes. */
enum { HELD_BYTES = 1 << 22, LEAST_BLOCK_BYTES = 1 << 12, MOST_BLOCK_BYTES = 1 << 14 };

/* One thread's rows for one bucket. In the file, each block ends with the place of the one before it. */
typedef struct {
    jsi_buffer held;
    jsi_scratch_place last;
} pile;

/* A thread's memory for reducing, kept from one bucket to the next. */
typedef struct {
    jsi_buffer rows, sorted;
    JSI_ARRAY(size_t) slot_ends;
} workspace;

struct jsi_shuffle {
    const jsi_team *team;
    size_t row_bytes, bucket_count, block_bytes;
    pile *piles;           /* by thread, then bucket */
    workspace *workspaces; /* by thread */
    jsi_scratch scratch;
    const jsi_reduction *reduction;
};

jsi_shuffle *jsi_shuffle_new(const jsi_job *job, size_t row_bytes) {
    uint64_t stored_bytes = 0;
    JSI_EACH (rank, job->ranks) stored_bytes += rank->index.has_detail ? rank->index.stored_bytes : 0;
    size_t buckets = JSI_MIN(LEAST_BUCKETS + stored_bytes / STORED_BYTES_PER_BUCKET, MOST_BUCKETS);
    jsi_shuffle *shuffle = JSI_NEW(jsi_shuffle, 1);
    *shuffle = (jsi_shuffle){.team = job->team,
                             .row_bytes = row_bytes,
                             .bucket_count = buckets,
                             .block_bytes = JSI_MIN(JSI_MAX(HELD_BYTES / buckets, LEAST_BLOCK_BYTES), MOST_BLOCK_BYTES),
                             .piles = JSI_NEW(pile, buckets * job->team->threads),
                             .workspaces = JSI_NEW(workspace, job->team->threads),
                             .scratch = jsi_scratch_open(job->team)};
    return shuffle;
}

static void add_rows(jsi_shuffle *shuffle, unsigned thread, pile *rows, const void *added, size_t size_bytes) {
    jsi_put_bytes(&rows->held, added, size_bytes);
    bool full = rows->held.count >= shuffle->block_bytes;
    if (full) jsi_put_bytes(&rows->held, &rows->last, sizeof rows->last);
    jsi_need(!rows->held.failed);
    if (!full) return;
    rows->last = jsi_scratch_write(&shuffle->scratch, thread, rows->held.items, rows->held.count);
    rows->held.count = 0;
}

static uint64_t key_of(const void *row) { return *(const uint64_t *)row; }

void jsi_shuffle_put(jsi_shuffle *shuffle, const jsi_stream *stream, const void *row) {
    pile *piles = &shuffle->piles[stream->thread * shuffle->bucket_count];
    add_rows(shuffle, stream->thread, &piles[jsi_slot(key_of(row), 32) % shuffle->bucket_count], row,
             shuffle->row_bytes);
}

/* Empties this process' part of a bucket into `all`. */
static void take_bucket(jsi_shuffle *shuffle, size_t bucket, jsi_buffer *all) {
    all->count = 0;
    for (unsigned thread = 0; thread < shuffle->team->threads; thread++) {
        pile *rows = &shuffle->piles[thread * shuffle->bucket_count + bucket];
        jsi_put_bytes(all, rows->held.items, rows->held.count);
        for (jsi_scratch_place next = rows->last; next.size_bytes;) {
            jsi_need(jsi_buffer_room(all, next.size_bytes) && all->items);
            if (!jsi_scratch_read(&shuffle->scratch, next, all->items + all->count)) break;
            all->count += next.size_bytes - sizeof next;
            memcpy(&next, all->items + all->count, sizeof next);
        }
        free(rows->held.items);
        *rows = (pile){0};
    }
    jsi_need(!all->failed);
}

/* Moves a bucket for each process. All read before any is sent, and write afterwards, so that none waits for another's
 * file. */
static void send_buckets_home(jsi_shuffle *shuffle, size_t first) {
    const jsi_team *team = shuffle->team;
    size_t count = JSI_MIN(team->processes, shuffle->bucket_count - first);
    jsi_buffer *rows = JSI_NEW(jsi_buffer, count);
    for (size_t home = 0; home < count; home++)
        if (home != team->process) take_bucket(shuffle, first + home, &rows[home]);
    for (size_t home = 0; home < count; home++) jsi_team_gather_at(team, &rows[home], (int)home);
    if (team->process < count) {
        pile *own = &shuffle->piles[first + team->process];
        add_rows(shuffle, 0, own, rows[team->process].items, rows[team->process].count);
        if (!own->held.count) {
            free(own->held.items);
            own->held = (jsi_buffer){0};
        }
    }
    for (size_t home = 0; home < count; home++) free(rows[home].items);
    free(rows);
}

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

static void reduce_bucket(size_t bucket, unsigned thread, jsi_table *out, const void *context) {
    jsi_shuffle *shuffle = (jsi_shuffle *)context;
    workspace *work = &shuffle->workspaces[thread];
    take_bucket(shuffle, bucket, &work->rows);
    size_t size = shuffle->row_bytes, count = JSI_LOAD(shuffle->scratch.failure) ? 0 : work->rows.count / size;
    if (count) sort_rows(work, count, size);
    uint8_t *rows = work->sorted.items;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && key_of(rows + end * size) == key_of(rows + first * size)) end++;
        shuffle->reduction->reduce(rows + first * size, end - first, thread, out, shuffle->reduction->context);
    }
}

bool jsi_shuffle_reduce(jsi_shuffle *shuffle, const jsi_reduction *reduction, jsi_table *results, size_t result_count,
                        jsi_error *error) {
    unsigned processes = shuffle->team->processes;
    for (size_t first = 0; processes > 1 && first < shuffle->bucket_count; first += processes)
        send_buckets_home(shuffle, first);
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
