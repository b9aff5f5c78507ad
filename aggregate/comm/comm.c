#include "aggregate/comm/comm.h"

#include "aggregate/comm/comm_sites.h"
#include "aggregate/run/engine.h"

#include <math.h>

/* A brief result has this many pairs. The matrix has at most this many bands of ranks a side, which a screen shows. */
enum { BRIEF_PAIRS = 20, MATRIX_BANDS = 64 };

enum { PAIRS, SIZES, SITES, RANKS, TABLES };

typedef struct {
    uint64_t key;
    uint32_t source;
    int32_t target;
    uint64_t messages, bytes;
} pair_row;

typedef struct {
    uint64_t key; /* the size class */
    uint64_t messages;
} size_row;

typedef struct {
    uint64_t key; /* always 0 */
    double ranks, wall_ns;
} ranks_row;

static void merge_pairs(void *into, const void *from) {
    ((pair_row *)into)->messages += ((const pair_row *)from)->messages;
    ((pair_row *)into)->bytes += ((const pair_row *)from)->bytes;
}

static void merge_sizes(void *into, const void *from) {
    ((size_row *)into)->messages += ((const size_row *)from)->messages;
}

static void merge_ranks(void *into, const void *from) {
    ((ranks_row *)into)->ranks += ((const ranks_row *)from)->ranks;
    ((ranks_row *)into)->wall_ns += ((const ranks_row *)from)->wall_ns;
}

static void add_traffic(const jsi_stream *stream, const jsi_traffic *traffic, jsi_table *peers, jsi_table *sizes) {
    JSI_EACH (peer, traffic->peers) {
        bool in_job = peer->peer >= 0 && (uint32_t)peer->peer < stream->job->rank_count;
        int32_t target = in_job ? peer->peer : JSI_UNKNOWN_PEER;
        if (peer->messages)
            jsi_table_add(peers, &(pair_row){(uint32_t)target, stream->rank->rank, target, peer->messages, peer->bytes},
                          1);
    }
    for (uint64_t size_class = 0; size_class < JSI_SIZE_CLASSES; size_class++)
        if (traffic->sizes[size_class]) jsi_table_add(sizes, &(size_row){size_class, traffic->sizes[size_class]}, 1);
}

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_totals totals = {0};
    jsi_table peers = JSI_KEYED(pair_row, merge_pairs);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        if (record->type == JSI_RECORD_EPOCH)
            jsi_totals_add(&totals, &record->epoch);
        else
            add_traffic(stream, &record->traffic, &peers, &out[SIZES]);
    }
    jsi_table_add(&out[PAIRS], peers.items, peers.count);
    jsi_table_add(&out[RANKS], &(ranks_row){0, 1, (double)totals.rank.wall_ns}, 1);
    jsi_add_sites(&out[SITES], stream, &totals);
    jsi_table_free(&peers);
    free(totals.sites.items);
}

static int heaviest_first(const void *left, const void *right) {
    const pair_row *a = left, *b = right;
    if (a->bytes != b->bytes) return JSI_ORDER(b->bytes, a->bytes);
    if (a->messages != b->messages) return JSI_ORDER(b->messages, a->messages);
    return a->source != b->source ? JSI_ORDER(a->source, b->source) : JSI_ORDER(a->target, b->target);
}

static json_t *pairs_json(const jsi_table *pairs, size_t most) {
    jsi_table heaviest = jsi_table_first(pairs, most, heaviest_first);
    json_t *rows = json_array();
    JSI_EACH_ROW (pair_row, pair, heaviest) {
        json_t *row = json_object();
        jsi_set(row, "src", json_integer(pair->source));
        jsi_set(row, "dst", pair->target >= 0 ? json_integer(pair->target) : json_null());
        jsi_set(row, "messages", jsi_json_count(pair->messages));
        jsi_set(row, "bytes", jsi_json_count(pair->bytes));
        jsi_append(rows, row);
    }
    jsi_table_free(&heaviest);
    return rows;
}

/* Only the cells with traffic, each named by the first ranks of its bands. */
static void set_matrix(json_t *result, const jsi_job *job, const jsi_table *pairs) {
    uint32_t band = (job->rank_count + MATRIX_BANDS - 1) / MATRIX_BANDS;
    jsi_table cells = JSI_KEYED(pair_row, merge_pairs);
    JSI_EACH_ROW (pair_row, pair, *pairs) {
        if (pair->target < 0) continue;
        uint32_t source = pair->source / band * band, target = (uint32_t)pair->target / band * band;
        pair_row cell = {(uint64_t)source << 32 | target, source, (int32_t)target, pair->messages, pair->bytes};
        jsi_table_add(&cells, &cell, 1);
    }
    jsi_set(result, "matrix_band", json_integer(band));
    jsi_set(result, "matrix", pairs_json(&cells, SIZE_MAX));
    jsi_table_free(&cells);
}

static json_t *point_to_point(const jsi_job *job, const jsi_table *pairs) {
    pair_row all = {0};
    double placed_bytes = 0, crossing_bytes = 0;
    JSI_EACH_ROW (pair_row, pair, *pairs) {
        merge_pairs(&all, pair);
        const jsi_rank *target = pair->target >= 0 ? jsi_job_rank(job, (uint32_t)pair->target) : NULL;
        if (!target) continue;
        placed_bytes += (double)pair->bytes;
        if (target->host != jsi_job_rank(job, pair->source)->host) crossing_bytes += (double)pair->bytes;
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "pairs", jsi_json_count(pairs->count), "messages",
                     jsi_json_count(all.messages), "bytes", jsi_json_count(all.bytes), "between_hosts_share",
                     jsi_json_number(placed_bytes > 0 ? crossing_bytes / placed_bytes : NAN));
}

static json_t *sizes_json(const jsi_table *sizes) {
    double all = 0;
    JSI_EACH_ROW (size_row, size, *sizes) all += (double)size->messages;
    json_t *rows = json_array();
    for (uint64_t size_class = 0; size_class < JSI_SIZE_CLASSES; size_class++) {
        const size_row *size = jsi_table_find(sizes, size_class);
        if (!size) continue;
        uint64_t above = UINT64_C(1) << size_class;
        jsi_append(rows,
                   json_pack("{s:o, s:o, s:o, s:o}", "least_bytes", jsi_json_count(above / 2), "most_bytes",
                             size_class + 1 < JSI_SIZE_CLASSES ? jsi_json_count(above - 1) : json_null(), "messages",
                             jsi_json_count(size->messages), "share", jsi_json_number((double)size->messages / all)));
    }
    jsi_sort_worst_first(rows, "messages");
    return rows;
}

json_t *jsi_comm(jsi_job *job, jsi_extent extent) {
    jsi_table tables[TABLES] = {JSI_LIST(pair_row), JSI_KEYED(size_row, merge_sizes), jsi_site_table(),
                                JSI_KEYED(ranks_row, merge_ranks)};
    jsi_pass pass = {.title = "Summing", .wanted = JSI_WANT(EPOCH) | JSI_WANT(TRAFFIC), .map = sum_rank};
    jsi_run_pass(job, &pass, tables, TABLES);
    const ranks_row *all = jsi_table_row(&tables[RANKS], 0);

    json_t *result = json_object();
    jsi_set(result, "rank_count", json_integer(job->rank_count));
    jsi_set(result, "point_to_point", point_to_point(job, &tables[PAIRS]));
    jsi_describe_sites(result, job, &tables[SITES], all->ranks, all->wall_ns);
    jsi_set(result, "sizes", sizes_json(&tables[SIZES]));
    set_matrix(result, job, &tables[PAIRS]);
    jsi_set(result, "pairs", pairs_json(&tables[PAIRS], extent == JSI_WHOLE ? SIZE_MAX : BRIEF_PAIRS));
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return result;
}
