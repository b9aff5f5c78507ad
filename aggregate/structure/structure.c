#include "aggregate/structure/structure.h"

#include "aggregate/run/engine.h"
#include "aggregate/trace/calls.h"

/* The parts of one window meet to within the rounding of their times. */
static const uint64_t SEAM_NS = 2 * JSI_US;

/* Ranks with one shape but other peers get a tree of their own, up to as many as a grid in three dimensions has kinds
 * of corners, edges and faces. Beyond that the peers are irregular, and the shape is what the ranks share. */
enum { MAX_TREES_OF_SHAPE = 27 };

enum { MEMBERS, NODES, EXCHANGES, TABLES };

typedef struct {
    uint64_t rank, shape;
    uint64_t variant; /* of the shape and all peers as offsets: what its nodes are summed under at first */
    uint64_t tree;
    double traced_ns;
} member_row;

/* A node, summed over the ranks of a variant or of a tree. */
typedef struct {
    uint64_t key;
    jsi_flow_node sum;
    uint64_t least_count, most_count;
} node_row;

typedef struct {
    uint64_t key; /* the thread */
    uint64_t events;
} thread_row;

static uint64_t node_key(uint64_t shape, size_t position) { return jsi_hash_pair(shape, position); }

static void merge_nodes(void *into, const void *from) {
    node_row *a = into;
    const node_row *b = from;
    a->sum.count += b->sum.count;
    a->sum.time_ns += b->sum.time_ns;
    a->sum.time_squares += b->sum.time_squares;
    a->sum.compute_ns += b->sum.compute_ns;
    a->least_count = JSI_MIN(a->least_count, b->least_count);
    a->most_count = JSI_MAX(a->most_count, b->most_count);
}

/* A partner's window holds only some of its calls. */
static bool is_whole(const jsi_record *record) { return record->window.reason != JSI_WINDOW_PARTNER; }

/* Also finds the time for which calls were traced. False if there are none. */
static bool find_busiest_thread(jsi_stream *stream, uint32_t *thread, double *traced_ns) {
    jsi_table threads = JSI_KEYED(thread_row, jsi_keep_first);
    thread_row busiest = {0};
    uint64_t until_ns = 0;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_window_record *window = &record->window;
        if (!is_whole(record)) continue;
        if (record->type == JSI_RECORD_WINDOW) {
            *traced_ns += (double)jsi_minus_or_zero(window->events_end_ns, JSI_MAX(window->begin_ns, until_ns));
            until_ns = JSI_MAX(until_ns, window->events_end_ns);
            continue;
        }
        thread_row *row = jsi_table_row(&threads, record->events.thread);
        row->events += record->events.events.count;
        if (row->events > busiest.events) busiest = *row;
    }
    if (threads.count > 1) jsi_stream_remark(stream, JSI_WARN_CALLING_THREADS);
    jsi_table_free(&threads);
    *thread = (uint32_t)busiest.key;
    return busiest.events > 0;
}

/* Gives the thread's calls to the flow: to learn from, or with `exchanges` to measure. A rank numbers its sites as it
 * first reaches them, in a window or not. */
static void feed(jsi_stream *stream, uint32_t thread, jsi_flow *flow, jsi_table *exchanges) {
    uint64_t untraced_ns = 0, last_end_ns = 0;
    jsi_calls calls;
    for (jsi_calls_open(&calls, stream); jsi_calls_next(&calls);) {
        const jsi_traced_call *call = &calls.call;
        if (calls.untraced_ns > untraced_ns + SEAM_NS || !is_whole(calls.batch)) jsi_flow_break(flow);
        untraced_ns = calls.untraced_ns;
        if (call->thread != thread || !is_whole(calls.batch)) continue;
        uint64_t compute_ns = flow->previous ? call->begin_ns - last_end_ns : 0;
        if (!exchanges) jsi_flow_learn(flow, call->site, (uint32_t)(calls.site - calls.sites.items));
        uint32_t node =
            exchanges ? jsi_flow_measure(flow, call->site, (double)compute_ns, (double)(call->end_ns - call->begin_ns))
                      : 0;
        for (size_t i = 0; node && i < calls.message_count; i++)
            jsi_count_message(exchanges, call->rank, node, &calls.messages[i]);
        last_end_ns = call->end_ns;
    }
    jsi_calls_close(&calls);
}

static void find_tree(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    uint32_t thread;
    member_row member = {.rank = stream->rank->rank};
    if (!find_busiest_thread(stream, &thread, &member.traced_ns)) return;
    jsi_flow flow = jsi_flow_new();
    jsi_table exchanges = jsi_exchange_table();
    feed(stream, thread, &flow, NULL);
    jsi_flow_build(&flow);
    feed(stream, thread, &flow, &exchanges);
    JSI_EACH (node, flow.nodes)
        member.shape = jsi_hash_pair(member.shape + node->site, (uint64_t)node->depth << 32 | node->kind);
    member.variant = member.tree = member.shape;
    JSI_EACH_ROW (jsi_exchange_row, row, exchanges) {
        row->tree = member.shape;
        member.variant += jsi_peer_signature(stream->job, row);
    }
    jsi_table_add(&out[EXCHANGES], exchanges.items, exchanges.count);
    jsi_table_free(&exchanges);
    jsi_table_add(&out[MEMBERS], &member, 1);
    for (size_t i = 0; i < flow.nodes.count; i++) {
        const jsi_flow_node *node = &flow.nodes.items[i];
        jsi_table_add(&out[NODES], &(node_row){node_key(member.variant, i), *node, node->count, node->count}, 1);
    }
    jsi_flow_free(&flow);
}

static void add_nodes(const jsi_job *job, const jsi_table *nodes, jsi_loop_tree *tree) {
    double ranks = (double)jsi_rank_set_size(&tree->ranks);
    tree->traced_ns /= ranks;
    for (const node_row *node; (node = jsi_table_find(nodes, node_key(tree->key, tree->nodes.count)));) {
        const jsi_flow_node *sum = &node->sum;
        jsi_tree_node row = {sum->kind,
                             sum->depth,
                             jsi_site_named(job, sum->kind == JSI_NODE_CALL ? sum->site : 0),
                             (double)sum->count / ranks,
                             sum->time_ns / ranks,
                             jsi_seconds(jsi_seconds(sum->time_squares)) / ranks,
                             sum->compute_ns / ranks,
                             node->least_count,
                             node->most_count,
                             .bytes = 0};
        JSI_APPEND(job, tree->nodes, row);
    }
}

const jsi_tree_node *jsi_subtree_end(const jsi_loop_tree *tree, const jsi_tree_node *node) {
    const jsi_tree_node *end = node + 1;
    while (end < tree->nodes.items + tree->nodes.count && end->depth > node->depth) end++;
    return end;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const member_row *)a)->rank, ((const member_row *)b)->rank);
}

static int commonest_first(const void *left, const void *right) {
    const jsi_loop_tree *a = left, *b = right;
    int order = JSI_ORDER(jsi_rank_set_size(&b->ranks), jsi_rank_set_size(&a->ranks));
    return order ? order : JSI_ORDER(a->ranks.items[0].first, b->ranks.items[0].first);
}

static member_row *member_of(const jsi_table *members, uint32_t rank) {
    return bsearch(&(member_row){.rank = rank}, members->items, members->count, members->row_bytes, by_rank);
}

static void assign_trees(const jsi_job *job, const jsi_table *members, jsi_table *exchanges) {
    jsi_map seen = {0}, tree_counts = {0};
    jsi_find_fixed_peers(exchanges);
    JSI_EACH_ROW (jsi_exchange_row, row, *exchanges)
        member_of(members, row->rank)->tree += jsi_peer_signature(job, row);
    JSI_EACH_ROW (member_row, member, *members)
        if (!jsi_map_get(&seen, member->tree))
            jsi_need(jsi_map_put(&seen, member->tree, 1) &&
                     jsi_map_put(&tree_counts, member->shape, jsi_map_get(&tree_counts, member->shape) + 1));
    JSI_EACH_ROW (member_row, member, *members)
        if (jsi_map_get(&tree_counts, member->shape) > MAX_TREES_OF_SHAPE) member->tree = member->shape;
    JSI_EACH_ROW (jsi_exchange_row, row, *exchanges) row->tree = member_of(members, row->rank)->tree;
    jsi_map_free(&seen);
    jsi_map_free(&tree_counts);
}

static jsi_table nodes_by_tree(const jsi_table *members, const jsi_table *by_variant) {
    jsi_table nodes = JSI_KEYED(node_row, merge_nodes);
    jsi_map added = {0};
    JSI_EACH_ROW (member_row, member, *members) {
        if (jsi_map_get(&added, member->variant)) continue;
        jsi_need(jsi_map_put(&added, member->variant, 1));
        const node_row *node;
        for (size_t i = 0; (node = jsi_table_find(by_variant, node_key(member->variant, i))); i++)
            jsi_table_add(&nodes,
                          &(node_row){node_key(member->tree, i), node->sum, node->least_count, node->most_count}, 1);
    }
    jsi_map_free(&added);
    return nodes;
}

static int by_node(const void *left, const void *right) {
    const jsi_exchange_row *a = left, *b = right;
    return a->tree != b->tree ? JSI_ORDER(a->tree, b->tree) : JSI_ORDER(a->node, b->node);
}

static void add_messages(const jsi_job *job, jsi_table *exchanges, const jsi_table *trees) {
    jsi_table_sort(exchanges, by_node);
    for (size_t first = 0, count; first < exchanges->count; first += count) {
        jsi_exchange_row *rows = jsi_table_at(exchanges, first);
        const jsi_loop_tree *tree = jsi_table_find(trees, rows->tree);
        jsi_tree_node *node = &tree->nodes.items[rows->node];
        for (count = 0; first + count < exchanges->count && by_node(rows, rows + count) == 0; count++)
            node->bytes += (double)rows[count].exchange.bytes;
        node->bytes /= (double)jsi_rank_set_size(&tree->ranks);
        node->messages = jsi_find_patterns(job, rows, count);
    }
}

const jsi_structure *jsi_find_structure(const jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_LIST(member_row), JSI_KEYED(node_row, merge_nodes), JSI_LIST(jsi_exchange_row)};
    jsi_run_pass(job,
                 &(jsi_pass){"Finding loops", JSI_WANT(WINDOW) | JSI_WANT(EVENTS), find_tree, .takes = jsi_has_detail},
                 tables, TABLES);
    jsi_table_sort(&tables[MEMBERS], by_rank);
    assign_trees(job, &tables[MEMBERS], &tables[EXCHANGES]);
    jsi_table trees = JSI_KEYED(jsi_loop_tree, jsi_keep_first), nodes = nodes_by_tree(&tables[MEMBERS], &tables[NODES]);
    JSI_EACH_ROW (member_row, member, tables[MEMBERS]) {
        jsi_loop_tree *tree = jsi_table_row(&trees, member->tree);
        jsi_add_rank(&tree->ranks, (uint32_t)member->rank);
        tree->traced_ns += member->traced_ns;
    }
    JSI_EACH_ROW (jsi_loop_tree, tree, trees) {
        jsi_keep_ranks(job, tree->ranks);
        add_nodes(job, &nodes, tree);
    }
    add_messages(job, &tables[EXCHANGES], &trees);
    jsi_table_sort(&trees, commonest_first);
    jsi_structure *structure = JSI_RESULT(job, jsi_structure);
    structure->traced_rank_count = tables[MEMBERS].count;
    JSI_TAKE_ROWS(job, structure->trees, trees);
    jsi_table_free(&nodes);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return structure;
}
