/* The whole job's time by call path, from the callers down or from the functions up to their callers. */
#pragma once

#include "aggregate/profile/estimate.h"
#include "aggregate/symbols/shown.h"

typedef struct {
    bool bottom_up, by_line;
    enum { JSI_BY_TOTAL, JSI_BY_SELF, JSI_BY_NAME } order;
    const char *filter; /* null, or text in the name of the functions at which the tree begins */
    size_t top;         /* the most children that a node keeps; 0 keeps all */
} jsi_tree_shape;

/* From the bottom up, a caller has the part of its root's time that came through it, as both self and total. */
typedef struct jsi_call_node {
    jsi_shown_function function; /* with its costliest line; an MPI call has that of its caller */
    double self_ns, total_ns, line_ns;
    JSI_ARRAY(struct jsi_call_node *) children;
} jsi_call_node;

typedef struct {
    jsi_tree_shape shape;
    double time_ns, unobserved_ns, partial_ns;
    uint64_t samples;
    bool only_while_slow;
    jsi_nameless_code nameless;
    jsi_call_node root;
} jsi_call_tree;

const jsi_call_tree *jsi_find_call_tree(const jsi_job *job, jsi_tree_shape shape);
