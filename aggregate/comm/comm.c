#include "aggregate/comm/comm.h"

#include "aggregate/run/engine.h"

/* A brief result has this many pairs. The matrix has at most this many bands of ranks a side, which a screen shows. */
enum { BRIEF_PAIRS = 20, MATRIX_BANDS = 64 };

enum { PAIRS, SIZES, TABLES };

typedef struct {
    uint64_t key; /* the size class */
    uint64_t messages;
} size_row;

static void merge_pairs(void *into, const void *from) {
    ((jsi_pair *)into)->messages += ((const jsi_pair *)from)->messages;
    ((jsi_pair *)into)->bytes += ((const jsi_pair *)from)->bytes;
}

static void merge_sizes(void *into, const void *from) {
    ((size_row *)into)->messages += ((const size_row *)from)->messages;
}

static void add_traffic(const jsi_stream *stream, const jsi_traffic *traffic, jsi_table *peers, jsi_table *sizes) {
    JSI_EACH (peer, traffic->peers) {
        bool in_job = peer->peer >= 0 && (uint32_t)peer->peer < stream->job->rank_count;
        int32_t target = in_job ? peer->peer : JSI_UNKNOWN_PEER;
        if (peer->messages)
            jsi_table_add(peers, &(jsi_pair){(uint32_t)target, stream->rank->rank, target, peer->messages, peer->bytes},
                          1);
    }
    for (uint64_t size_class = 0; size_class < JSI_SIZE_CLASSES; size_class++)
        if (traffic->sizes[size_class]) jsi_table_add(sizes, &(size_row){size_class, traffic->sizes[size_class]}, 1);
}

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    if (stream->job->scope->region) return; /* who sends to whom is not known by region */
    jsi_table peers = JSI_KEYED(jsi_pair, merge_pairs);
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        add_traffic(stream, &record->traffic, &peers, &out[SIZES]);
    jsi_table_add(&out[PAIRS], peers.items, peers.count);
    jsi_table_free(&peers);
}

static int heaviest_first(const void *left, const void *right) {
    const jsi_pair *a = left, *b = right;
    if (a->bytes != b->bytes) return JSI_ORDER(b->bytes, a->bytes);
    if (a->messages != b->messages) return JSI_ORDER(b->messages, a->messages);
    return a->src != b->src ? JSI_ORDER(a->src, b->src) : JSI_ORDER(a->dst, b->dst);
}

static jsi_pairs heaviest_of(const jsi_job *job, const jsi_table *pairs, size_t most) {
    jsi_table first = jsi_table_first(pairs, most, heaviest_first);
    jsi_pairs heaviest;
    JSI_TAKE_ROWS(job, heaviest, first);
    return heaviest;
}

static void fill_matrix(const jsi_job *job, const jsi_table *pairs, jsi_comm *comm) {
    uint32_t band = comm->matrix_band = (job->rank_count + MATRIX_BANDS - 1) / MATRIX_BANDS;
    jsi_table cells = JSI_KEYED(jsi_pair, merge_pairs);
    JSI_EACH_ROW (jsi_pair, pair, *pairs) {
        if (pair->dst < 0) continue;
        uint32_t source = pair->src / band * band, target = (uint32_t)pair->dst / band * band;
        jsi_pair cell = {(uint64_t)source << 32 | target, source, (int32_t)target, pair->messages, pair->bytes};
        jsi_table_add(&cells, &cell, 1);
    }
    comm->matrix = heaviest_of(job, &cells, SIZE_MAX);
    jsi_table_free(&cells);
}

static void sum_pairs(const jsi_job *job, const jsi_table *pairs, jsi_comm *comm) {
    double placed_bytes = 0, crossing_bytes = 0;
    JSI_EACH_ROW (jsi_pair, pair, *pairs) {
        comm->point_to_point.messages += pair->messages;
        comm->point_to_point.bytes += pair->bytes;
        const jsi_rank *target = pair->dst >= 0 ? jsi_job_rank(job, (uint32_t)pair->dst) : NULL;
        if (!target) continue;
        placed_bytes += (double)pair->bytes;
        if (target->host != jsi_job_rank(job, pair->src)->host) crossing_bytes += (double)pair->bytes;
    }
    comm->point_to_point.pairs = pairs->count;
    comm->point_to_point.between_hosts_share = placed_bytes > 0 ? crossing_bytes / placed_bytes : NAN;
}

static void list_sizes(const jsi_job *job, const jsi_table *sizes, jsi_comm *comm) {
    double all = 0;
    JSI_EACH_ROW (size_row, size, *sizes) all += (double)size->messages;
    for (uint64_t size_class = 0; size_class < JSI_SIZE_CLASSES; size_class++) {
        const size_row *size = jsi_table_find(sizes, size_class);
        int64_t above = INT64_C(1) << size_class, most = size_class + 1 < JSI_SIZE_CLASSES ? above - 1 : JSI_UNKNOWN;
        if (size)
            JSI_APPEND(job, comm->sizes,
                       (jsi_size_class){above / 2, most, size->messages, (double)size->messages / all});
    }
    JSI_SORT_WORST_FIRST(comm->sizes, share);
}

#define TRAFFIC_PASS                                                                                                   \
    (&(jsi_shared_pass){{"Summing", JSI_WANT(TRAFFIC), .map = sum_rank},                                               \
                        {JSI_LIST(jsi_pair), JSI_KEYED(size_row, merge_sizes)}})

void jsi_request_traffic(const jsi_job *job) { jsi_request_pass(job, TRAFFIC_PASS); }

const jsi_comm *jsi_find_comm(const jsi_job *job, jsi_extent extent) {
    jsi_table tables[TABLES];
    jsi_request_account(job);
    jsi_finish_pass(job, TRAFFIC_PASS, tables);
    jsi_comm *comm = JSI_RESULT(job, jsi_comm);
    comm->rank_count = job->rank_count;
    comm->calls = jsi_judge_sites(job, jsi_account_of(job));
    sum_pairs(job, &tables[PAIRS], comm);
    list_sizes(job, &tables[SIZES], comm);
    fill_matrix(job, &tables[PAIRS], comm);
    comm->pairs = heaviest_of(job, &tables[PAIRS], extent == JSI_WHOLE ? SIZE_MAX : BRIEF_PAIRS);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return comm;
}
