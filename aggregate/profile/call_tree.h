/* The whole job's time by call path, from the callers down or from the functions up to their callers. */
#pragma once

#include "aggregate/profile/estimate.h"
#include "aggregate/symbols/shown.h"

typedef struct {
    bool bottom_up, by_line;
    enum { JSI_BY_TOTAL, JSI_BY_SELF, JSI_BY_NAME } order;
    const char *filter; /* null, or text in the name of the functions at which the tree begins */
    size_t top;         /* the most children that a node keeps; 0 keeps all */
    bool keeps_untimed; /* also calls that took no time that was measured */
} jsi_tree_shape;

/* From the bottom up, a caller has the part of its root's time that came through it, as both self and total. */
typedef struct jsi_call_node {
    jsi_shown_function function; /* with its costliest line; an MPI call has that of its caller */
    double self_ns, total_ns, line_ns;
    JSI_ARRAY(struct jsi_call_node *) children;
    uint32_t number; /* in the order in which they were made, from 1 */
} jsi_call_node;

typedef struct {
    jsi_tree_shape shape;
    double time_ns, unobserved_ns, partial_ns;
    uint64_t samples;
    bool only_while_slow;
    jsi_nameless_code nameless;
    jsi_call_node root;
    uint32_t node_count;
    jsi_table leaves; /* from the top down; for jsi_leaf_of */
} jsi_call_tree;

const jsi_call_tree *jsi_find_call_tree(const jsi_job *job, jsi_tree_shape shape);

typedef enum { JSI_LEAF_RUNNING, JSI_LEAF_ASLEEP, JSI_LEAF_CALL } jsi_leaf_kind;

/* The node that has the time of a path or a site, or null. */
const jsi_call_node *jsi_leaf_of(const jsi_call_tree *tree, jsi_leaf_kind kind, uint64_t key);
