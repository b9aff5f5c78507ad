/* The frames of flame graphs: one tree of functions, of bounded size, that many graphs share. */
#pragma once

#include "aggregate/symbols/symbols.h"

typedef struct {
    const char *name;
    jsi_code_kind kind;
} jsi_shown_function;

/* A sampled stack as a flame graph shows it: without the tool, and with one frame for all that is inside MPI. */
typedef struct {
    jsi_shown_function frames[JSI_MAX_FRAMES + 2]; /* the outermost first */
    size_t count;
} jsi_shown_stack;

void jsi_show_stack(const jsi_job *job, uint64_t path_key, uint32_t sample_flags, jsi_shown_stack *shown);

/* The same for stacks of the same functions. */
uint64_t jsi_shown_stack_key(const jsi_shown_stack *shown);

/* Positions in the tree's two lists. */
typedef struct {
    int32_t parent, function;
} jsi_tree_frame;

typedef struct {
    JSI_ARRAY(jsi_shown_function) functions;
    JSI_ARRAY(jsi_tree_frame) frames; /* the first is the root */
    jsi_map positions;                /* of both, from 1; the caller frees it */
} jsi_call_tree;

/* The frame that stands for the stacks for which there is no room. */
enum { JSI_RARE_STACKS_FRAME = 1 };

jsi_call_tree jsi_call_tree_new(const jsi_job *job);

/* The position of the stack's innermost frame. */
size_t jsi_call_tree_add(const jsi_job *job, jsi_call_tree *tree, const jsi_shown_stack *shown);
