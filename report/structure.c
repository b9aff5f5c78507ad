#include "aggregate/structure/structure.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_TREES = 3, SHOWN_NODES = 60 };
/* In a tree too long to show, what has less than this share of the time is taken together. */
static const double MIN_OPENED_SHARE = 0.02;

static const jsi_column node_columns[] = {
    {"count", "count", JSI_AS_COUNT}, {"computing", "compute_s", JSI_AS_TIME},   {"in MPI", "time_s", JSI_AS_TIME},
    {"each", "mean_s", JSI_AS_TIME},  {"deviation", "deviation_s", JSI_AS_TIME}, {"", "label", JSI_AS_TEXT},
};

static size_t count_calls(const json_t *node) {
    const json_t *children = json_object_get(node, "children");
    size_t calls = jsi_text_at(node, "name") != NULL;
    for (size_t i = 0; i < json_array_size(children); i++) calls += count_calls(json_array_get(children, i));
    return calls;
}

static double whole_time_s(const json_t *node) {
    return jsi_number_at(node, "time_s") + jsi_number_at(node, "compute_s");
}

static json_t *node_row(json_t *node, int depth) {
    double count = jsi_number_at(node, "count"), mean_s = jsi_number_at(node, "time_s") / count;
    double variance = fmax(jsi_number_at(node, "time_sq_s2") / count - mean_s * mean_s, 0);
    json_t *row = json_copy(node);
    jsi_set(row, "mean_s", jsi_json_number(mean_s));
    jsi_set(row, "deviation_s", jsi_json_number(count > 1 ? sqrt(variance) : NAN));
    json_object_set(row, "call", json_object_get(node, "name"));
    jsi_set(row, "label",
            jsi_json_printf("%*s%s", 2 * depth, "",
                            jsi_text_at(node, "name") ? jsi_site_phrase(row).text : jsi_text_at(node, "kind")));
    return row;
}

/* One row for the children from `first` to before `end`. */
static json_t *closed_row(const json_t *children, size_t first, size_t end, int depth) {
    double time_s = 0, compute_s = 0;
    size_t calls = 0;
    for (size_t i = first; i < end; i++) {
        time_s += jsi_number_at(json_array_get(children, i), "time_s");
        compute_s += jsi_number_at(json_array_get(children, i), "compute_s");
        calls += count_calls(json_array_get(children, i));
    }
    return json_pack("{s:o, s:o, s:o}", "time_s", jsi_json_number(time_s), "compute_s", jsi_json_number(compute_s),
                     "label", jsi_json_printf("%*s(%zu site%s)", 2 * depth, "", calls, jsi_plural((double)calls)));
}

static void add_rows(json_t *rows, const json_t *parent, int depth, double least_opened_s) {
    const size_t least_closed = 3; /* fewer calls are as quickly read as the row that would replace them */
    const json_t *children = json_object_get(parent, "children");
    for (size_t i = 0, count = json_array_size(children); i < count;) {
        size_t end = i, calls = 0;
        for (; end < count && whole_time_s(json_array_get(children, end)) < least_opened_s; end++)
            calls += count_calls(json_array_get(children, end));
        if (calls >= least_closed) {
            jsi_append(rows, closed_row(children, i, end, depth));
            i = end;
        } else {
            jsi_append(rows, node_row(json_array_get(children, i), depth));
            add_rows(rows, json_array_get(children, i++), depth + 1, least_opened_s);
        }
    }
}

static void print_tree(FILE *out, const json_t *entry) {
    const json_t *tree = json_object_get(entry, "tree"), *ranks = json_object_get(entry, "ranks");
    fprintf(out, "\nOn %s, in %s of tracing%s\n", jsi_ranks_phrase(ranks).text,
            JSI_SHOW(entry, "traced_s", JSI_AS_TIME), json_array_size(ranks) > 1 ? ", as the mean of a rank" : "");
    json_t *rows = json_array();
    add_rows(rows, tree, 0, 0);
    if (json_array_size(rows) > SHOWN_NODES) {
        json_array_clear(rows);
        add_rows(rows, tree, 0, MIN_OPENED_SHARE * whole_time_s(tree));
    }
    JSI_PRINT_TABLE(out, rows, node_columns, 4 * (size_t)SHOWN_NODES);
    json_decref(rows);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *trees = json_object_get(result, "trees");
    size_t count = json_array_size(trees);
    if (!count) {
        fputs("No MPI call was traced on these ranks at these times. Name them in jsirun's --sample-ranks, or use "
              "--full.\n",
              out);
        return;
    }
    fprintf(out, "The calls of %s traced rank%s follow %zu pattern%s.\n",
            JSI_SHOW(result, "traced_rank_count", JSI_AS_COUNT), jsi_plural(jsi_number_at(result, "traced_rank_count")),
            count, jsi_plural((double)count));
    for (size_t i = 0; i < JSI_MIN(count, SHOWN_TREES); i++) print_tree(out, json_array_get(trees, i));
    if (count > SHOWN_TREES) fprintf(out, "\nFor the other %zu, use --ranks or --format=json.\n", count - SHOWN_TREES);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_structure(query->jobs[0]);
}

const jsi_command jsi_structure_command = {
    .name = "structure",
    .help = "The loops and branches in the traced MPI calls, with counts and times.",
    .run = run,
    .print_text = print_text,
    .csv_list = "nodes",
};
