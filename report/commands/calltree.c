#include "aggregate/profile/call_tree.h"
#include "base/text.h"
#include "report/cli/arguments.h"
#include "report/command.h"
#include "report/commands/profile.h"

enum { BOTTOM_UP, LINES, SORT, TOP, FILTER };
/* The text opens the hot path, and beside it the nodes with the largest shares, until it has about this many rows. */
enum { SHOWN_NODES = 50, DEEPEST_INDENT = 40, SHOWN_CALLERS = 3 };
static const double MIN_SHARE = 0.005, MAX_SHARE = 0.05, MIN_SHARE_WITH_TOP = 0.0001, MIN_PARTIAL_SHARE = 0.05;

static json_t *node_fields(const jsi_call_node *node) {
    json_t *out = JSI_OBJECT(node, function.name);
    JSI_PUT(out, "location", jsi_json_location(node->function.frame));
    JSI_FIELDS(out, node, self_ns, total_ns);
    return out;
}

static json_t *nested(const jsi_call_node *parent) {
    json_t *rows = json_array();
    JSI_EACH (child, parent->children) {
        json_t *row = node_fields(*child);
        JSI_PUT(row, "children", nested(*child));
        jsi_append(rows, row);
    }
    return rows;
}

static json_t *flat(json_t *rows, const jsi_call_node *parent, int32_t depth) {
    JSI_EACH (child, parent->children) {
        json_t *row = node_fields(*child);
        JSI_PUT(row, "depth", depth);
        jsi_append(rows, row);
        flat(rows, *child, depth + 1);
    }
    return rows;
}

static void describe(json_t *out, const void *result) {
    const jsi_call_tree *tree = result;
    JSI_FIELDS(out, tree, time_ns, unobserved_ns, partial_ns, samples, only_while_slow);
    JSI_PUT(out, "tree", nested(&tree->root));
    JSI_PUT(out, "nodes", flat(json_array(), &tree->root, 0));
}

/* From the bottom up, a root matters for its own time, unless it was asked for by name. */
static double weight_ns(const jsi_call_tree *tree, const jsi_call_node *node) {
    return tree->shape.bottom_up && !tree->shape.filter ? node->self_ns : node->total_ns;
}

static const jsi_call_node *hottest_child(const jsi_call_tree *tree, const jsi_call_node *node) {
    const jsi_call_node *hottest = NULL;
    JSI_EACH (child, node->children)
        if (!hottest || weight_ns(tree, *child) > weight_ns(tree, hottest)) hottest = *child;
    return hottest && (tree->shape.bottom_up || node == &tree->root || hottest->total_ns > node->self_ns) ? hottest
                                                                                                          : NULL;
}

static void add_rows(jsi_text_table *table, const jsi_call_tree *tree, const jsi_call_node *parent, int depth,
                     bool is_hot, double least_ns) {
    const jsi_call_node *hot = is_hot ? hottest_child(tree, parent) : NULL;
    JSI_EACH (child, parent->children) {
        const jsi_call_node *node = *child;
        bool is_on_path = hot && node == hot;
        bool is_far = tree->shape.bottom_up && !tree->shape.filter && depth > SHOWN_CALLERS;
        if (!is_on_path && (weight_ns(tree, node) < least_ns || is_far)) continue;
        /* A recursion's levels get one row, unless they have time of their own. */
        bool is_level = depth && strcmp(node->function.name, parent->function.name) == 0 && !tree->shape.by_line;
        if (is_level && (tree->shape.bottom_up || node->self_ns < least_ns)) {
            add_rows(table, tree, node, depth, is_on_path, least_ns);
            continue;
        }
        JSI_ROW(*table, {"share", jsi_as_share(weight_ns(tree, node) / tree->time_ns)},
                {"total", jsi_as_time(node->total_ns)},
                {"self", jsi_as_time(node->self_ns > 0 && (!tree->shape.bottom_up || !depth) ? node->self_ns : NAN)},
                {"", jsi_as_text(is_on_path ? "*" : "")},
                {"function", jsi_phrase("%*s%s", JSI_MIN(depth, DEEPEST_INDENT), "", FUNCTION(node->function.name))},
                {"at", jsi_as_location(node->function.frame)});
        add_rows(table, tree, node, depth + 1, is_on_path, least_ns);
    }
}

static void print_lead(FILE *out, const void *result) {
    const jsi_call_tree *tree = result;
    const jsi_call_node *hot = hottest_child(tree, &tree->root);
    while (hot && !tree->shape.bottom_up && hottest_child(tree, hot)) hot = hottest_child(tree, hot);
    if (hot)
        fprintf(out, "The hot path %s %s, with %s of %s, summed over ranks.\n",
                tree->shape.bottom_up ? "begins at" : "ends in", FUNCTION(hot->function.name),
                SHARE(weight_ns(tree, hot) / tree->time_ns), TIME(tree->time_ns));
    else if (tree->shape.filter)
        fprintf(out, "No function that took time has '%s' in its name.\n", jsi_as_text(tree->shape.filter).text);
    if (tree->samples)
        fprintf(out, "Communication is timed, and the rest is estimated from %s.\n", COUNTED(tree->samples, "sample"));
    else
        fputs("No stack samples show these ranks outside calls at these times.\n", out);
    jsi_print_gaps(out, tree->only_while_slow, tree->unobserved_ns / tree->time_ns);
}

static void print_details(FILE *out, const void *result) {
    const double step = 1.2;
    const jsi_call_tree *tree = result;
    double share = tree->shape.top || tree->shape.filter ? MIN_SHARE_WITH_TOP : MIN_SHARE;
    while (!tree->shape.top && share * step < MAX_SHARE) {
        jsi_text_table trial = {0};
        add_rows(&trial, tree, &tree->root, 0, true, share * tree->time_ns);
        if (trial.rows <= SHOWN_NODES) break;
        share *= step;
    }
    jsi_cell heading = jsi_phrase("%s, from %s of the time; * is the hot path",
                                  tree->shape.bottom_up ? "Functions, and under each its callers"
                                                        : "Functions, and under each what it calls",
                                  SHARE(share));
    jsi_text_table table = {heading.text, .max_rows = SIZE_MAX};
    add_rows(&table, tree, &tree->root, 0, true, share * tree->time_ns);
    jsi_print_table(out, &table);
    if (tree->partial_ns >= MIN_PARTIAL_SHARE * tree->time_ns && tree->partial_ns > 0)
        fprintf(out,
                "\nThe outer callers of %s of the time are unknown: stacks were too deep, or passed code without "
                "unwind tables.\n",
                SHARE(tree->partial_ns / tree->time_ns));
    jsi_print_how_to_get_names(out, tree->nameless);
}

static const void *run(jsi_query *query, jsi_error *error) {
    static const char *const orders[] = {[JSI_BY_TOTAL] = "total", [JSI_BY_SELF] = "self", [JSI_BY_NAME] = "name"};
    const jsi_value *values = query->values;
    jsi_tree_shape shape = {values[BOTTOM_UP].on, values[LINES].on, .top = values[TOP].whole};
    if (values[FILTER].text) shape.filter = jsi_trimmed(query->jobs[0], values[FILTER].text);
    if (shape.bottom_up && !shape.filter && !values[SORT].text) shape.order = JSI_BY_SELF;
    while (values[SORT].text && shape.order < JSI_COUNT(orders) && !jsi_is_word(values[SORT].text, orders[shape.order]))
        shape.order++;
    if (shape.order < JSI_COUNT(orders) && (shape.top || !values[TOP].text))
        return jsi_find_call_tree(query->jobs[0], shape);
    int wrong = shape.order < JSI_COUNT(orders) ? TOP : SORT;
    jsi_refuse_value(&jsi_calltree_command.options[wrong], values[wrong].text,
                     wrong == TOP ? "it must be 1 or more" : "choose from total, self, name", error);
    query->exit_status = JSI_EXIT_USAGE;
    return NULL;
}

const jsi_command jsi_calltree_command = {
    "calltree",
    "The whole job's time by call path, with MPI calls and sleep as leaves.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "nodes",
    .takes_region = true,
    .options = {
        [BOTTOM_UP] = {"--bottom-up", JSI_TAKES_NOTHING,
                       .help = "Begin with the functions, and put their callers under them."},
        [LINES] = {"--lines", JSI_TAKES_NOTHING, .help = "A node for each source line."},
        [SORT] = {"--sort", JSI_TAKES_TEXT, "KEY", "self", .help = "By total, self or name."},
        [TOP] = {"--top", JSI_TAKES_WHOLE, "N", "10", .help = "Keep the N costliest nodes at each level."},
        [FILTER] = {"--filter", JSI_TAKES_TEXT, "TEXT", "solve",
                    .help = "Begin at the functions with this in their name."},
    }};
