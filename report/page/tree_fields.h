/* The call tree as a flat list of bounded size. tree.js reads it. */
#pragma once

#include "aggregate/profile/call_tree.h"
#include "report/view/fields.h"

/* Keeps the costliest nodes, at most `max_nodes`. */
void jsi_describe_tree(json_t *out, const jsi_call_tree *tree, size_t max_nodes);
