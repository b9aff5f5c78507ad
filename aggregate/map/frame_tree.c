#include "aggregate/map/frame_tree.h"

#include "base/hash.h"

/* Together these keep the tree to about a megabyte. */
enum { MAX_FRAMES = 30000, MAX_FUNCTIONS = 3000 };

static size_t child_of(const jsi_job *job, jsi_frame_tree *tree, size_t parent, jsi_shown_function shown) {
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

jsi_frame_tree jsi_frame_tree_new(const jsi_job *job) {
    jsi_frame_tree tree = {0};
    JSI_APPEND(job, tree.functions, (jsi_shown_function){"all", JSI_CODE_RUNTIME, NULL});
    JSI_APPEND(job, tree.frames, (jsi_tree_frame){-1, 0});
    child_of(job, &tree, 0, (jsi_shown_function){"[rare stacks]", JSI_CODE_RUNTIME, NULL});
    return tree;
}

size_t jsi_frame_tree_add(const jsi_job *job, jsi_frame_tree *tree, const jsi_shown_stack *shown) {
    size_t frame = 0;
    for (size_t i = 0; i < shown->count && frame != JSI_RARE_STACKS_FRAME; i++)
        frame = child_of(job, tree, frame, shown->frames[i]);
    return frame;
}
