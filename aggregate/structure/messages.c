#include "aggregate/structure/messages.h"

/* Two peers read better as two patterns than as a stride. */
enum { MIN_STRIDED_PEERS = 3 };

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : llabs(a); }

static void widen(jsi_progression *into, const jsi_progression *more) {
    int64_t stride = common_divisor(common_divisor(into->stride, more->stride), into->first - more->first);
    *into = (jsi_progression){JSI_MIN(into->first, more->first), JSI_MAX(into->last, more->last), stride};
}

static void merge_exchanges(void *into, const void *from) {
    jsi_exchange *a = &((jsi_exchange_row *)into)->exchange;
    const jsi_exchange *b = &((const jsi_exchange_row *)from)->exchange;
    if (a->communicator != b->communicator) a->communicator = 0;
    a->count += b->count;
    a->bytes += b->bytes;
    widen(&a->tags, &b->tags);
    widen(&a->sizes, &b->sizes);
}

jsi_table jsi_exchange_table(void) { return JSI_KEYED(jsi_exchange_row, merge_exchanges); }

void jsi_count_message(jsi_table *exchanges, uint32_t rank, uint32_t node, const jsi_message *message) {
    if (message->direction == JSI_SEND_FINISHED || message->direction == JSI_LEFT) return;
    int64_t tag = message->direction == JSI_JOINED ? JSI_NO_TAG : message->tag;
    int64_t size = (int64_t)JSI_MIN(message->bytes, INT64_MAX);
    jsi_exchange_row row = {
        jsi_hash_pair((uint64_t)node << 32 | (uint32_t)message->peer, message->direction), .node = node, .rank = rank,
        .peer = message->peer,
        .exchange = {message->direction, message->communicator, 1, message->bytes, {tag, tag, 0}, {size, size, 0}}};
    jsi_table_add(exchanges, &row, 1);
}

static uint64_t place_of(const jsi_exchange_row *row) {
    return jsi_hash_pair(row->tree, (uint64_t)row->node << 8 | (uint64_t)row->exchange.direction);
}

void jsi_find_fixed_peers(jsi_table *exchanges) {
    typedef struct {
        uint64_t key, rows;
        int32_t peer;
        bool differs;
    } place_row;
    jsi_table places = JSI_KEYED(place_row, jsi_keep_first);
    JSI_EACH_ROW (jsi_exchange_row, row, *exchanges) {
        place_row *place = jsi_table_row(&places, place_of(row));
        place->differs |= place->rows++ && place->peer != row->peer;
        place->peer = row->peer;
    }
    JSI_EACH_ROW (jsi_exchange_row, row, *exchanges) {
        const place_row *place = jsi_table_row(&places, place_of(row));
        row->is_fixed = place->rows > 1 && !place->differs;
    }
    jsi_table_free(&places);
}

static bool is_relative(const jsi_exchange_row *row) {
    return row->peer >= 0 && !row->is_fixed && row->exchange.direction != JSI_JOINED;
}

/* The ends of a ring have the same peers as the rest. What is not relative is negative. */
static int64_t peer_class(const jsi_job *job, const jsi_exchange_row *row) {
    if (!is_relative(row)) return row->peer - (INT64_C(1) << 32);
    return ((int64_t)row->peer + job->rank_count - row->rank) % job->rank_count;
}

uint64_t jsi_peer_signature(const jsi_job *job, const jsi_exchange_row *row) {
    if (row->exchange.direction == JSI_JOINED) return 0;
    return jsi_hash_pair((uint64_t)row->node << 8 | (uint64_t)row->exchange.direction, (uint64_t)peer_class(job, row));
}

static int by_exchange(const jsi_exchange *a, const jsi_exchange *b) { return memcmp(a, b, sizeof *a); }

static int by_peer(const void *left, const void *right, void *job) {
    const jsi_exchange_row *a = left, *b = right;
    int order = by_exchange(&a->exchange, &b->exchange);
    return order ? order : JSI_ORDER(peer_class(job, a), peer_class(job, b));
}

static int by_peer_and_rank(const void *a, const void *b, void *job) {
    int order = by_peer(a, b, job);
    return order ? order : JSI_ORDER(((const jsi_exchange_row *)a)->rank, ((const jsi_exchange_row *)b)->rank);
}

static int by_kind(const jsi_message_pattern *a, const jsi_message_pattern *b) {
    int order = by_exchange(&a->exchange, &b->exchange);
    if (!order) order = JSI_ORDER(a->is_relative, b->is_relative);
    if (!order) order = JSI_ORDER(a->ranks.count, b->ranks.count);
    return order ? order : memcmp(a->ranks.items, b->ranks.items, a->ranks.count * sizeof *a->ranks.items);
}

static int by_kind_and_peer(const void *left, const void *right) {
    const jsi_message_pattern *a = left, *b = right;
    int order = by_kind(a, b);
    return order ? order : JSI_ORDER(a->peers.first, b->peers.first);
}

/* How many patterns from `first` on differ only in their offsets, and those by one stride. */
static size_t strided_length(const jsi_message_pattern *first, size_t most) {
    size_t length = 1;
    while (length < most && first->is_relative && by_kind(first, first + length) == 0 &&
           first[length].peers.first - first[length - 1].peers.first == first[1].peers.first - first->peers.first)
        length++;
    return length >= MIN_STRIDED_PEERS ? length : 1;
}

jsi_message_patterns jsi_find_patterns(const jsi_job *job, jsi_exchange_row *rows, size_t count) {
    jsi_message_patterns single = {0}, joined = {0};
    if (count) qsort_r(rows, count, sizeof *rows, by_peer_and_rank, (void *)job);
    for (const jsi_exchange_row *row = rows; row < rows + count; row++) {
        int64_t peer = is_relative(row) ? (int64_t)row->peer - row->rank : row->peer;
        if (row == rows || by_peer(row - 1, row, (void *)job) != 0)
            JSI_PUSH(single, (jsi_message_pattern){{0}, is_relative(row), {peer, peer, 0}, row->exchange});
        jsi_message_pattern *pattern = &single.items[single.count - 1];
        if (llabs(peer) < llabs(pattern->peers.first)) pattern->peers = (jsi_progression){peer, peer, 0};
        jsi_add_rank(&pattern->ranks, row->rank);
    }
    JSI_SORT(single, by_kind_and_peer);
    for (size_t at = 0, length; at < single.count; at += length) {
        jsi_message_pattern pattern = single.items[at];
        length = strided_length(&single.items[at], single.count - at);
        for (size_t i = 1; i < length; i++) widen(&pattern.peers, &single.items[at + i].peers);
        pattern.ranks = jsi_copy_ranks(job, &pattern.ranks);
        JSI_APPEND(job, joined, pattern);
    }
    JSI_EACH (pattern, single) jsi_rank_set_free(&pattern->ranks);
    free(single.items);
    return joined;
}
