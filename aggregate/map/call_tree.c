#include "aggregate/map/call_tree.h"

#include "base/hash.h"
#include "base/text.h"

/* Together these keep the tree to about a megabyte. */
enum { MAX_FRAMES = 30000, MAX_FUNCTIONS = 3000, LONGEST_NAME = 200 };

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

/* Maps hold positions from 1, since 0 means that there is none. */
static size_t keep(jsi_map *positions, uint64_t key, json_t *list, json_t *item) {
    jsi_append(list, item);
    jsi_need(jsi_map_put(positions, key, json_array_size(list)));
    return json_array_size(list);
}

static size_t child_of(jsi_call_tree *tree, size_t parent, const char *name, jsi_code_kind kind) {
    uint64_t function_key = jsi_hash_text(name, 0), frame_key = jsi_hash_pair(function_key, parent);
    size_t function = jsi_map_get(&tree->function_positions, function_key);
    size_t frame = jsi_map_get(&tree->frame_positions, frame_key);
    if (frame) return frame - 1;
    if (json_array_size(tree->frames) == MAX_FRAMES || (!function && json_array_size(tree->functions) == MAX_FUNCTIONS))
        return JSI_RARE_STACKS_FRAME;
    if (!function) {
        const char *kind_name = kind == JSI_CODE_PROGRAM ? "program" : kind == JSI_CODE_MPI ? "mpi" : "runtime";
        function =
            keep(&tree->function_positions, function_key, tree->functions,
                 json_pack("{s:o, s:s}", "name", jsi_json_printf("%.*s", LONGEST_NAME, name), "kind", kind_name));
    }
    return keep(&tree->frame_positions, frame_key, tree->frames, json_pack("[i, i]", (int)parent, (int)function - 1)) -
           1;
}

jsi_call_tree jsi_call_tree_new(void) {
    jsi_call_tree tree = {.functions = json_pack("[{s:s, s:s}]", "name", "all", "kind", "runtime"),
                          .frames = json_pack("[[i, i]]", -1, 0)};
    child_of(&tree, 0, "[rare stacks]", JSI_CODE_RUNTIME);
    return tree;
}

void jsi_call_tree_free(jsi_call_tree *tree) {
    json_decref(tree->functions);
    json_decref(tree->frames);
    jsi_map_free(&tree->function_positions);
    jsi_map_free(&tree->frame_positions);
}

size_t jsi_call_tree_add(jsi_call_tree *tree, const jsi_shown_stack *shown) {
    size_t frame = 0;
    for (size_t i = 0; i < shown->count && frame != JSI_RARE_STACKS_FRAME; i++)
        frame = child_of(tree, frame, shown->frames[i].name, shown->frames[i].kind);
    return frame;
}
