/* The frames of flame graphs: one tree of functions, of bounded size, that many graphs share. */
#pragma once

#include "aggregate/result.h"

/* A sampled stack as a flame graph shows it: without the tool, and with one frame for all that is inside MPI. */
typedef struct {
    struct {
        const char *name;
        jsi_code_kind kind;
    } frames[JSI_MAX_FRAMES + 2]; /* the outermost first */
    size_t count;
} jsi_shown_stack;

void jsi_show_stack(const jsi_job *job, uint64_t path_key, uint32_t sample_flags, jsi_shown_stack *shown);

/* The same for stacks of the same functions. */
uint64_t jsi_shown_stack_key(const jsi_shown_stack *shown);

typedef struct {
    json_t *functions; /* of {name, kind} */
    json_t *frames;    /* of [parent, function], as positions in these two lists. The first is the root */
    jsi_map function_positions, frame_positions;
} jsi_call_tree;

/* The frame that stands for the stacks for which there is no room. */
enum { JSI_RARE_STACKS_FRAME = 1 };

jsi_call_tree jsi_call_tree_new(void);
void jsi_call_tree_free(jsi_call_tree *tree);

/* The position of the stack's innermost frame. */
size_t jsi_call_tree_add(jsi_call_tree *tree, const jsi_shown_stack *shown);
