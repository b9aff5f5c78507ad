/* The frames of flame graphs: one tree of functions, of bounded size, that many graphs share. */
#pragma once

#include "aggregate/symbols/shown.h"

/* Positions in the tree's two lists. */
typedef struct {
    int32_t parent, function;
} jsi_tree_frame;

typedef struct {
    JSI_ARRAY(jsi_shown_function) functions;
    JSI_ARRAY(jsi_tree_frame) frames; /* the first is the root */
    jsi_map positions;                /* of both, from 1; the caller frees it */
} jsi_frame_tree;

/* The frame that stands for the stacks for which there is no room. */
enum { JSI_RARE_STACKS_FRAME = 1 };

jsi_frame_tree jsi_frame_tree_new(const jsi_job *job);

/* The position of the stack's innermost frame. */
size_t jsi_frame_tree_add(const jsi_job *job, jsi_frame_tree *tree, const jsi_shown_stack *shown);
