#include "aggregate/structure/structure.h"

#include "report/command.h"

enum { SHOWN_TREES = 3, SHOWN_NODES = 60 };
/* In a tree too long to show, what has less than this share of the time is taken together. Fewer calls than the second
 * are as quickly read as the row that would replace them. */
static const double MIN_OPENED_SHARE = 0.02;
enum { MIN_CLOSED_CALLS = 3 };

static const char *const kinds[] = {"loop", "branch", "call"};

static const char *const directions[JSI_DIRECTIONS] = {"sent", "received", "collective", "posted", "probed"};

/* Past this many, a call's `tags` are only in its messages, as ranges. */
enum { MAX_LISTED_TAGS = 1024 };

typedef JSI_ARRAY(int64_t) values;

static void add_values(values *all, const jsi_progression *of) {
    for (int64_t value = of->first; value <= of->last; value += JSI_MAX(of->stride, 1)) JSI_PUSH(*all, value);
}

static int by_value(const void *a, const void *b) { return JSI_ORDER(*(const int64_t *)a, *(const int64_t *)b); }

/* Frees them. */
static json_t *distinct(values all) {
    json_t *out = json_array();
    JSI_SORT(all, by_value);
    JSI_EACH (value, all)
        if (value == all.items || *value != value[-1]) jsi_append(out, json_integer(*value));
    free(all.items);
    return out;
}

static json_t *range_fields(const jsi_progression *of) {
    return json_pack("{s:I, s:I, s:I}", "first", (json_int_t)of->first, "last", (json_int_t)of->last, "stride",
                     (json_int_t)of->stride);
}

static json_t *pattern_fields(const jsi_message_pattern *pattern) {
    const jsi_exchange *exchange = &pattern->exchange;
    json_t *out = JSI_OBJECT(pattern, ranks);
    JSI_PUT(out, "direction", directions[exchange->direction]);
    JSI_PUT(out, "peer", pattern->is_relative ? JSI_UNKNOWN : pattern->peers.first);
    JSI_PUT(out, "peer_offsets", pattern->is_relative ? range_fields(&pattern->peers) : NULL);
    JSI_PUT(out, "tags", exchange->tags.first >= 0 ? range_fields(&exchange->tags) : NULL);
    JSI_PUT(out, "communicator", exchange->communicator ? json_integer((json_int_t)exchange->communicator) : NULL);
    JSI_PUT(out, "sizes", range_fields(&exchange->sizes));
    JSI_FIELDS(out, exchange, count, bytes);
    return out;
}

static void put_peers(json_t *out, const jsi_tree_node *node) {
    values offsets = {0}, tags = {0};
    bool has_many_tags = false;
    JSI_EACH (pattern, node->messages) {
        const jsi_progression *own = &pattern->exchange.tags;
        if (pattern->is_relative) add_values(&offsets, &pattern->peers);
        if (!pattern->is_relative && pattern->peers.first >= 0 && pattern->exchange.direction != JSI_JOINED)
            JSI_EACH_RANK (rank, pattern->ranks) JSI_PUSH(offsets, pattern->peers.first - rank);
        has_many_tags |= own->last - own->first > MAX_LISTED_TAGS * own->stride;
        if (own->first >= 0 && !has_many_tags) add_values(&tags, own);
    }
    JSI_PUT(out, "peer_offsets", distinct(offsets));
    JSI_PUT(out, "tags", distinct(tags));
    if (has_many_tags) JSI_PUT(out, "tags", json_null());
    JSI_FIELDS(out, node, bytes);
}

static json_t *with_node(json_t *out, const jsi_tree_node *node) {
    JSI_PUT(out, "kind", kinds[node->kind]);
    JSI_PUT(out, "name", node->site.call);
    JSI_PUT(out, "count",
            node->least_count == node->most_count ? json_integer((json_int_t)node->most_count)
                                                  : jsi_json_number(node->count));
    JSI_FIELDS(out, node, least_count, most_count, time_ns, time_sq_s2, compute_ns, site.frame);
    put_peers(out, node);
    return out;
}

static json_t *nested(const jsi_loop_tree *tree, const jsi_tree_node *node) {
    json_t *out = with_node(json_object(), node), *children = json_array();
    for (const jsi_tree_node *child = node + 1, *end = jsi_subtree_end(tree, node); child < end;
         child = jsi_subtree_end(tree, child))
        jsi_append(children, nested(tree, child));
    JSI_PUT(out, "messages", JSI_ROWS(pattern, node->messages, pattern_fields(pattern)));
    JSI_PUT(out, "children", children);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_structure *all = result;
    json_t *trees = json_array(), *nodes = json_array();
    JSI_EACH (tree, all->trees) {
        json_t *row = JSI_OBJECT(tree, ranks, traced_ns);
        JSI_PUT(row, "tree", nested(tree, tree->nodes.items));
        JSI_EACH (node, tree->nodes)
            jsi_append(nodes, with_node(json_pack("{s:i, s:i}", "tree", (int)json_array_size(trees), "depth",
                                                  (int)node->depth),
                                        node));
        jsi_append(trees, row);
    }
    JSI_FIELDS(out, all, traced_rank_count);
    JSI_PUT(out, "trees", trees);
    JSI_PUT(out, "nodes", nodes);
}

/* Such as `-1, +1`, `+1..+7` or `rank 0`. */
static jsi_cell peers_of(const jsi_tree_node *node) {
    enum { SHOWN_PEERS = 4 };
    jsi_cell shown[SHOWN_PEERS + 1], all = jsi_as_text(NULL);
    size_t count = 0;
    JSI_EACH (pattern, node->messages) {
        long first = pattern->peers.first, last = pattern->peers.last;
        if (count > SHOWN_PEERS || (first < 0 && !pattern->is_relative && first != JSI_ANY_PEER)) continue;
        shown[count] = !pattern->is_relative ? first < 0 ? jsi_as_text("any") : jsi_phrase("rank %ld", first)
                       : first == last ? jsi_phrase("%+ld", first)
                                             : jsi_phrase("%+ld..%+ld", first, last);
        size_t same = 0;
        while (strcmp(shown[same].text, shown[count].text) != 0) same++;
        if (same < count) continue;
        all = count ? jsi_phrase("%s,%s", all.text, count < SHOWN_PEERS ? shown[count].text : "...") : shown[0];
        count++;
    }
    return all;
}

static void add_row(jsi_text_table *table, const jsi_tree_node *node, jsi_cell label) {
    double mean_ns = node->time_ns / node->count,
           variance = fmax(node->time_sq_s2 * JSI_S * JSI_S / node->count - mean_ns * mean_ns, 0);
    JSI_ROW(*table, {"count", jsi_as_count(node->count)}, {"between calls", jsi_as_time(node->compute_ns)},
            {"in calls", jsi_as_time(node->time_ns)}, {"each", jsi_as_time(mean_ns)},
            {"deviation", jsi_as_time(node->count > 1 ? sqrt(variance) : NAN)},
            {"bytes", jsi_as_size(node->bytes > 0 ? node->bytes / node->count : NAN)}, {"peers", peers_of(node)},
            {"", jsi_phrase("%*s%s", 2 * ((int)node->depth - 1), "", label.text)});
}

static void print_tree(FILE *out, const jsi_loop_tree *tree) {
    const jsi_tree_node *root = tree->nodes.items, *end = root + tree->nodes.count;
    double min_opened_ns =
        tree->nodes.count > SHOWN_NODES + 1 ? MIN_OPENED_SHARE * (root->time_ns + root->compute_ns) : 0;
    jsi_text_table table = {.max_rows = 4 * (size_t)SHOWN_NODES};
    for (const jsi_tree_node *node = root + 1; node < end;) {
        const jsi_tree_node *next = node;
        jsi_tree_node closed = {.depth = node->depth, .count = NAN};
        for (; next < end && next->depth == node->depth && next->time_ns + next->compute_ns < min_opened_ns;
             next = jsi_subtree_end(tree, next))
            closed.time_ns += next->time_ns, closed.compute_ns += next->compute_ns;
        size_t calls = 0;
        for (const jsi_tree_node *each = node; each < next; each++) calls += each->kind == JSI_NODE_CALL;
        if (calls >= MIN_CLOSED_CALLS)
            add_row(&table, &closed, jsi_phrase("(%s)", COUNTED(calls, "site")));
        else
            add_row(&table, node, node->site.call ? jsi_as_site(node->site) : jsi_as_text(kinds[node->kind]));
        node = calls >= MIN_CLOSED_CALLS ? next : node + 1;
    }
    fprintf(out, "\nOn %s, in %s of tracing%s\n", RANKS(tree->ranks), TIME(tree->traced_ns),
            jsi_rank_set_size(&tree->ranks) > 1 ? ", as the mean of a rank" : "");
    jsi_print_table(out, &table);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_structure *all = result;
    if (all->trees.count)
        fprintf(out, "The calls of %s follow %s.\n", COUNTED(all->traced_rank_count, "traced rank"),
                COUNTED(all->trees.count, "pattern"));
    else
        fputs("No call was traced on these ranks at these times. Name them in jsirun's --sample-ranks, or use "
              "--full.\n",
              out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_structure *all = result;
    for (size_t i = 0; i < JSI_MIN(all->trees.count, SHOWN_TREES); i++) print_tree(out, &all->trees.items[i]);
    if (all->trees.count > SHOWN_TREES)
        fprintf(out, "\nFor the other %zu, use --ranks or --format=json.\n", all->trees.count - SHOWN_TREES);
}

static const void *run(jsi_query *query, jsi_error *error) { return (void)error, jsi_find_structure(query->jobs[0]); }

const jsi_command jsi_structure_command = {
    "structure",
    "The loops and branches in the traced MPI calls, with counts, times and peers.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "nodes"};
