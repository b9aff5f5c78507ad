/* The loops and branches in the traced calls, with ranks that have the same tree taken together. */
#pragma once

#include "aggregate/structure/flow.h"
#include "aggregate/structure/messages.h"
#include "aggregate/symbols/symbols.h"

/* Counts and times are those of the mean rank. */
typedef struct {
    jsi_node_kind kind;
    uint32_t depth;
    jsi_site_name site;
    double count, time_ns, time_sq_s2, compute_ns;
    uint64_t least_count, most_count;
    double bytes; /* of a call's messages */
    jsi_message_patterns messages;
} jsi_tree_node;

typedef struct {
    uint64_t key; /* of its shape, and of its ranks' peers */
    jsi_rank_set ranks;
    double traced_ns;
    JSI_ARRAY(jsi_tree_node) nodes; /* each before its children. The first is a branch that holds the whole */
} jsi_loop_tree;

typedef struct {
    uint64_t traced_rank_count;
    JSI_ARRAY(jsi_loop_tree) trees;
} jsi_structure;

const jsi_structure *jsi_find_structure(const jsi_job *job);

/* The node after a node's last descendant. */
const jsi_tree_node *jsi_subtree_end(const jsi_loop_tree *tree, const jsi_tree_node *node);
