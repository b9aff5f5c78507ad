#include "report/page/tree_fields.h"

#include "base/hash.h"

typedef struct {
    json_t *names, *nodes;
    jsi_map name_numbers;
    double least_ns;
} listing;

static size_t count_above(const jsi_call_node *parent, double least_ns) {
    size_t count = 0;
    JSI_EACH (child, parent->children)
        if ((*child)->total_ns >= least_ns) count += 1 + count_above(*child, least_ns);
    return count;
}

static json_int_t number_of(listing *list, const char *name) {
    uint64_t key = jsi_hash_text(name, 0);
    if (!jsi_map_get(&list->name_numbers, key)) {
        jsi_append(list->names, jsi_json_text(name));
        jsi_need(jsi_map_put(&list->name_numbers, key, json_array_size(list->names)));
    }
    return (json_int_t)jsi_map_get(&list->name_numbers, key) - 1;
}

static void list_children(listing *list, const jsi_call_node *parent, json_int_t position) {
    JSI_EACH (child, parent->children) {
        const jsi_call_node *node = *child;
        if (!(node->total_ns >= list->least_ns)) continue;
        jsi_append(list->nodes, json_pack("[I, I, o, o]", position, number_of(list, node->function.name),
                                          jsi_json_number(jsi_seconds(round(node->self_ns))),
                                          jsi_json_number(jsi_seconds(round(node->total_ns)))));
        list_children(list, node, (json_int_t)json_array_size(list->nodes) - 1);
    }
}

void jsi_describe_tree(json_t *out, const jsi_call_tree *tree, size_t max_nodes) {
    listing list = {json_array(), json_array(), .least_ns = 0};
    while (count_above(&tree->root, list.least_ns) > max_nodes && isfinite(list.least_ns))
        list.least_ns = fmax(2 * list.least_ns, JSI_US);
    list_children(&list, &tree->root, -1);
    JSI_FIELDS(out, tree, time_ns);
    JSI_FIELDS(out, &list, names, nodes, least_ns);
    jsi_map_free(&list.name_numbers);
}
