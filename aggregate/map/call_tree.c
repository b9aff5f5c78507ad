#include "aggregate/map/call_tree.h"

#include "base/hash.h"

/* Together these keep the tree to about a megabyte. */
enum { MAX_FRAMES = 30000, MAX_FUNCTIONS = 3000 };

static void push(jsi_shown_stack *shown, const char *name, jsi_code_kind kind) {
    shown->frames[shown->count].name = name;
    shown->frames[shown->count++].kind = kind;
}

/* The outermost MPI function among the innermost `count` frames. */
static const char *call_name(const jsi_stack *stack, size_t count) {
    while (count--) {
        const jsi_frame *frame = stack->frames[count];
        const char *name = frame->kind == JSI_CODE_PROGRAM ? NULL : strstr(frame->function, "MPI_");
        if (name) return name;
    }
    return "[in MPI]";
}

void jsi_show_stack(const jsi_job *job, uint64_t path_key, uint32_t sample_flags, jsi_shown_stack *shown) {
    jsi_stack stack;
    jsi_stack_of(job, path_key, &stack);
    bool in_mpi = sample_flags & JSI_SAMPLE_IN_MPI;
    size_t hidden = 0, end = stack.count;
    while (in_mpi && hidden < end && stack.frames[hidden]->kind != JSI_CODE_PROGRAM) hidden++;
    /* The C library's way into main, or into a thread, is the same in every stack. */
    for (size_t i = hidden; !stack.partial && i < stack.count; i++)
        if (stack.frames[i]->kind == JSI_CODE_PROGRAM && strcmp(stack.frames[i]->function, "_start") != 0 &&
            (stack.frames[i]->named || i + 1 < stack.count))
            end = i + 1;
    shown->count = 0;
    if (stack.partial || !stack.count) push(shown, "[callers unknown]", JSI_CODE_RUNTIME);
    for (size_t i = end; i-- > hidden;)
        if (stack.frames[i]->kind != JSI_CODE_TOOL) push(shown, stack.frames[i]->function, stack.frames[i]->kind);
    if (in_mpi)
        push(shown, call_name(&stack, hidden), JSI_CODE_MPI);
    else if (sample_flags & JSI_SAMPLE_BLOCKED)
        push(shown, "[asleep]", JSI_CODE_RUNTIME);
}

uint64_t jsi_shown_stack_key(const jsi_shown_stack *shown) {
    uint64_t key = 1;
    for (size_t i = 0; i < shown->count; i++) key = jsi_hash_text(shown->frames[i].name, key);
    return key;
}

static size_t child_of(const jsi_job *job, jsi_call_tree *tree, size_t parent, jsi_shown_function shown) {
    uint64_t function_key = jsi_hash_text(shown.name, 0), frame_key = jsi_hash_pair(function_key, parent);
    size_t function = jsi_map_get(&tree->positions, function_key), frame = jsi_map_get(&tree->positions, frame_key);
    if (frame) return frame - 1;
    if (tree->frames.count == MAX_FRAMES || (!function && tree->functions.count == MAX_FUNCTIONS))
        return JSI_RARE_STACKS_FRAME;
    if (!function) {
        JSI_APPEND(job, tree->functions, shown);
        jsi_need(jsi_map_put(&tree->positions, function_key, function = tree->functions.count));
    }
    JSI_APPEND(job, tree->frames, (jsi_tree_frame){(int32_t)parent, (int32_t)function - 1});
    jsi_need(jsi_map_put(&tree->positions, frame_key, tree->frames.count));
    return tree->frames.count - 1;
}

jsi_call_tree jsi_call_tree_new(const jsi_job *job) {
    jsi_call_tree tree = {0};
    JSI_APPEND(job, tree.functions, (jsi_shown_function){"all", JSI_CODE_RUNTIME});
    JSI_APPEND(job, tree.frames, (jsi_tree_frame){-1, 0});
    child_of(job, &tree, 0, (jsi_shown_function){"[rare stacks]", JSI_CODE_RUNTIME});
    return tree;
}

size_t jsi_call_tree_add(const jsi_job *job, jsi_call_tree *tree, const jsi_shown_stack *shown) {
    size_t frame = 0;
    for (size_t i = 0; i < shown->count && frame != JSI_RARE_STACKS_FRAME; i++)
        frame = child_of(job, tree, frame, shown->frames[i]);
    return frame;
}
