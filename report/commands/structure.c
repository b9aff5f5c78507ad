#include "aggregate/structure/structure.h"

#include "report/command.h"

enum { SHOWN_TREES = 3, SHOWN_NODES = 60 };
/* In a tree too long to show, what has less than this share of the time is taken together. Fewer calls than the second
 * are as quickly read as the row that would replace them. */
static const double MIN_OPENED_SHARE = 0.02;
enum { MIN_CLOSED_CALLS = 3 };

static const char *const kinds[] = {"loop", "branch", "call"};

static json_t *with_node(json_t *out, const jsi_tree_node *node) {
    JSI_PUT(out, "kind", kinds[node->kind]);
    JSI_PUT(out, "name", node->site.call);
    JSI_PUT(out, "count",
            node->least_count == node->most_count ? json_integer((json_int_t)node->most_count)
                                                  : jsi_json_number(node->count));
    JSI_FIELDS(out, node, least_count, most_count, time_ns, time_sq_s2, compute_ns, site.frame);
    return out;
}

static json_t *nested(const jsi_loop_tree *tree, const jsi_tree_node *node) {
    json_t *out = with_node(json_object(), node), *children = json_array();
    for (const jsi_tree_node *child = node + 1, *end = jsi_subtree_end(tree, node); child < end;
         child = jsi_subtree_end(tree, child))
        jsi_append(children, nested(tree, child));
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

static void add_row(jsi_text_table *table, const jsi_tree_node *node, jsi_cell label) {
    double mean_ns = node->time_ns / node->count,
           variance = fmax(node->time_sq_s2 * JSI_S * JSI_S / node->count - mean_ns * mean_ns, 0);
    JSI_ROW(*table, {"count", jsi_as_count(node->count)}, {"outside MPI", jsi_as_time(node->compute_ns)},
            {"in MPI", jsi_as_time(node->time_ns)}, {"each", jsi_as_time(mean_ns)},
            {"deviation", jsi_as_time(node->count > 1 ? sqrt(variance) : NAN)},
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
        fputs("No MPI call was traced on these ranks at these times. Name them in jsirun's --sample-ranks, or use "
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

const jsi_command jsi_structure_command = {"structure",
                                           "The loops and branches in the traced MPI calls, with counts and times.",
                                           run,
                                           describe,
                                           print_lead,
                                           print_details,
                                           .csv_list = "nodes"};
