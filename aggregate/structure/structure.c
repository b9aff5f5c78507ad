#include "aggregate/structure/structure.h"

#include "aggregate/run/engine.h"
#include "aggregate/structure/flow.h"
#include "aggregate/waits/calls.h"

#include <math.h>

/* The parts of one window meet to within the rounding of their times. */
static const uint64_t SEAM_NS = 2 * JSI_US;

enum { MEMBERS, NODES, TABLES };

typedef struct {
    uint64_t shape, rank;
    double traced_ns;
} member_row;

/* A node of a shape, summed over the ranks that have that shape. */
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
    if (threads.count > 1) jsi_stream_remark(stream, false, "several threads call MPI, and only the busiest is shown");
    jsi_table_free(&threads);
    *thread = (uint32_t)busiest.key;
    return busiest.events > 0;
}

/* Gives the thread's calls to the flow. A rank numbers its sites as it first reaches them, in a window or not. */
static void feed(jsi_stream *stream, uint32_t thread, jsi_flow *flow, bool measure) {
    uint64_t untraced_ns = 0, last_end_ns = 0;
    jsi_calls calls;
    for (jsi_calls_open(&calls, stream); jsi_calls_next(&calls);) {
        const jsi_traced_call *call = &calls.call;
        if (calls.untraced_ns > untraced_ns + SEAM_NS || !is_whole(calls.batch)) jsi_flow_break(flow);
        untraced_ns = calls.untraced_ns;
        if (call->thread != thread || !is_whole(calls.batch)) continue;
        uint64_t compute_ns = flow->previous ? call->begin_ns - last_end_ns : 0;
        if (measure)
            jsi_flow_measure(flow, call->site, (double)compute_ns, (double)(call->end_ns - call->begin_ns));
        else
            jsi_flow_learn(flow, call->site, (uint32_t)(calls.site - calls.sites.items));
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
    feed(stream, thread, &flow, false);
    jsi_flow_build(&flow);
    feed(stream, thread, &flow, true);
    JSI_EACH (node, flow.nodes)
        member.shape = jsi_hash_pair(member.shape + node->site, (uint64_t)node->depth << 32 | node->kind);
    jsi_table_add(&out[MEMBERS], &member, 1);
    for (size_t i = 0; i < flow.nodes.count; i++) {
        const jsi_flow_node *node = &flow.nodes.items[i];
        jsi_table_add(&out[NODES], &(node_row){node_key(member.shape, i), *node, node->count, node->count}, 1);
    }
    jsi_flow_free(&flow);
}

static json_t *node_json(const jsi_job *job, const node_row *node, double ranks) {
    static const char *const kinds[] = {"loop", "branch", "call"};
    bool is_call = node->sum.kind == JSI_NODE_CALL, same = node->least_count == node->most_count;
    const jsi_frame *frame = is_call ? jsi_site_frame(job, node->sum.site) : NULL;
    json_t *row = json_object();
    jsi_set(row, "kind", json_string(kinds[node->sum.kind]));
    jsi_set(row, "name", jsi_json_text(is_call ? jsi_site_function(job, node->sum.site) : NULL));
    jsi_set(row, "count", same ? jsi_json_count(node->most_count) : jsi_json_number((double)node->sum.count / ranks));
    jsi_set(row, "least_count", jsi_json_count(node->least_count));
    jsi_set(row, "most_count", jsi_json_count(node->most_count));
    jsi_set(row, "time_s", jsi_json_seconds(node->sum.time_ns / ranks));
    jsi_set(row, "time_sq_s2", jsi_json_number(jsi_seconds(jsi_seconds(node->sum.time_squares)) / ranks));
    jsi_set(row, "compute_s", jsi_json_seconds(node->sum.compute_ns / ranks));
    jsi_set(row, "function", jsi_json_text(frame ? frame->function : NULL));
    jsi_set(row, "location", jsi_json_location(frame));
    return row;
}

/* Also appends each node to `flat`, for views that cannot nest. */
static json_t *tree_json(const jsi_job *job, const jsi_table *nodes, uint64_t shape, double ranks, size_t number,
                         json_t *flat) {
    json_t *open[JSI_DEEPEST_NODE + 1] = {0};
    const node_row *node;
    for (size_t i = 0; (node = jsi_table_find(nodes, node_key(shape, i))); i++) {
        uint32_t depth = node->sum.depth;
        open[depth] = node_json(job, node, ranks);
        json_t *row = json_pack("{s:I, s:i}", "tree", (json_int_t)number, "depth", (int)depth);
        json_object_update(row, open[depth]);
        jsi_append(flat, row);
        jsi_set(open[depth], "children", json_array());
        if (depth) jsi_append(json_object_get(open[depth - 1], "children"), open[depth]);
    }
    return open[0];
}

typedef struct {
    uint64_t key; /* the shape */
    jsi_rank_set ranks;
    double traced_ns;
} shape_row;

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const member_row *)a)->rank, ((const member_row *)b)->rank);
}

static int commonest_first(const void *left, const void *right) {
    const shape_row *a = left, *b = right;
    int order = JSI_ORDER(jsi_rank_set_size(&b->ranks), jsi_rank_set_size(&a->ranks));
    return order ? order : JSI_ORDER(a->ranks.items[0].first, b->ranks.items[0].first);
}

json_t *jsi_structure(jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_LIST(member_row), JSI_KEYED(node_row, merge_nodes)};
    jsi_run_pass(job,
                 &(jsi_pass){"Finding loops", JSI_WANT(WINDOW) | JSI_WANT(EVENTS), find_tree, .takes = jsi_has_detail},
                 tables, TABLES);
    jsi_table_sort(&tables[MEMBERS], by_rank);
    jsi_table shapes = JSI_KEYED(shape_row, jsi_keep_first);
    JSI_EACH_ROW (member_row, member, tables[MEMBERS]) {
        shape_row *shape = jsi_table_row(&shapes, member->shape);
        jsi_need(jsi_rank_set_add(&shape->ranks, (uint32_t)member->rank, (uint32_t)member->rank));
        shape->traced_ns += member->traced_ns;
    }
    jsi_table_sort(&shapes, commonest_first);

    json_t *trees = json_array(), *flat = json_array();
    JSI_EACH_ROW (shape_row, shape, shapes) {
        double ranks = (double)jsi_rank_set_size(&shape->ranks);
        json_t *tree = tree_json(job, &tables[NODES], shape->key, ranks, json_array_size(trees), flat);
        jsi_append(trees, json_pack("{s:o, s:o, s:o}", "ranks", jsi_json_ranks(&shape->ranks), "traced_s",
                                    jsi_json_seconds(shape->traced_ns / ranks), "tree", tree));
        jsi_rank_set_free(&shape->ranks);
    }
    json_t *result = json_pack("{s:o, s:o, s:o}", "traced_rank_count", jsi_json_count(tables[MEMBERS].count), "trees",
                               trees, "nodes", flat);
    jsi_table_free(&shapes);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return result;
}
