#include "aggregate/profile/call_tree.h"

typedef struct {
    JSI_ARRAY(jsi_shown_function) frames; /* the outermost first */
    bool partial, is_call;
    double time_ns;
    uint64_t leaf;
} timed_stack;

typedef struct {
    uint64_t key;
    const jsi_call_node *node;
} leaf_row;

typedef JSI_ARRAY(timed_stack) timed_stacks;

typedef struct {
    const jsi_job *job;
    jsi_call_tree *tree;
    jsi_map nodes;
} builder;

static void add_stack(const jsi_job *job, timed_stacks *stacks, jsi_leaf_kind kind, uint64_t key, double time_ns) {
    const jsi_known_site *site = kind == JSI_LEAF_CALL ? jsi_catalog_site(job->catalog, key) : NULL;
    uint64_t path = site ? site->path : key;
    jsi_shown_stack shown;
    jsi_show_stack(job, path, site ? JSI_SAMPLE_IN_MPI : kind == JSI_LEAF_ASLEEP ? JSI_SAMPLE_BLOCKED : 0, &shown);
    if (site)
        shown.frames[shown.count - 1] =
            (jsi_shown_function){jsi_job_text(job, site->function), JSI_CODE_MPI, jsi_program_frame(job, path)};
    timed_stack stack = {
        .partial = shown.partial, .is_call = site, .time_ns = time_ns, .leaf = jsi_hash_pair(key, kind)};
    for (size_t i = 0; i < shown.count; i++) JSI_PUSH(stack.frames, shown.frames[i]);
    JSI_PUSH(*stacks, stack);
}

static timed_stacks collect_stacks(const jsi_job *job, jsi_call_tree *tree) {
    timed_stacks stacks = {0};
    const jsi_estimate *estimate = jsi_estimate_of(job);
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths) {
        if (path->time_ns > path->asleep_ns)
            add_stack(job, &stacks, JSI_LEAF_RUNNING, path->key, path->time_ns - path->asleep_ns);
        if (path->asleep_ns > 0) add_stack(job, &stacks, JSI_LEAF_ASLEEP, path->key, path->asleep_ns);
    }
    JSI_EACH (row, jsi_account_of(job)->sites) {
        double time_ns =
            jsi_catalog_site(job->catalog, row->key)->kind == JSI_CALL_INIT ? 0 : jsi_site_time_ns(&row->sum);
        if (time_ns > 0 || tree->shape.keeps_untimed) add_stack(job, &stacks, JSI_LEAF_CALL, row->key, time_ns);
    }
    tree->time_ns = tree->unobserved_ns = estimate->unobserved_ns;
    tree->samples = estimate->samples;
    tree->only_while_slow = estimate->grouping.reason == JSI_WINDOW_PROMOTED;
    tree->nameless = jsi_find_nameless_code(job, estimate);
    return stacks;
}

/* ---- A partial stack gets the callers that its outermost function has in all whole stacks, if those agree ---- */

typedef struct {
    uint64_t key, callers; /* of the function's name, and of theirs */
    const timed_stack *example;
    size_t depth;
    bool differs;
    double lead_ns; /* of the whole stacks over the partial samples. The callers of a few say nothing of many */
} callers_row;

static callers_row *callers_of_partial(const jsi_table *seen, const timed_stack *stack) {
    if (!stack->partial || stack->frames.count < 2 || stack->frames.items[1].kind != JSI_CODE_PROGRAM) return NULL;
    return jsi_table_find(seen, jsi_hash_text(stack->frames.items[1].name, 0));
}

static void complete_stacks(timed_stacks *stacks) {
    jsi_table seen = JSI_KEYED(callers_row, jsi_keep_first);
    JSI_EACH (stack, *stacks) {
        uint64_t callers = 1;
        for (size_t i = 0; !stack->partial && i < stack->frames.count; i++) {
            callers_row *row = jsi_table_row(&seen, jsi_hash_text(stack->frames.items[i].name, 0));
            if (!row->example) *row = (callers_row){row->key, callers, stack, i, false, 0};
            row->lead_ns += stack->time_ns;
            row->differs |= row->callers != callers;
            callers = jsi_hash_pair(callers, row->key);
        }
    }
    JSI_EACH (stack, *stacks) {
        callers_row *row = callers_of_partial(&seen, stack);
        if (row && !stack->is_call) row->lead_ns -= stack->time_ns;
    }
    JSI_EACH (stack, *stacks) {
        const callers_row *row = callers_of_partial(&seen, stack);
        if (!row || row->differs || row->lead_ns < 0) continue;
        timed_stack whole = {.time_ns = stack->time_ns, .leaf = stack->leaf};
        for (size_t i = 0; i < row->depth; i++) JSI_PUSH(whole.frames, row->example->frames.items[i]);
        for (size_t i = 1; i < stack->frames.count; i++) JSI_PUSH(whole.frames, stack->frames.items[i]);
        free(stack->frames.items);
        *stack = whole;
    }
    jsi_table_free(&seen);
}

/* ---- The tree ---- */

static uint64_t line_key(const jsi_frame *frame) {
    return frame && frame->file ? jsi_hash_text(frame->file, (uint64_t)frame->line) : 0;
}

static uint64_t node_key(const builder *in, const jsi_call_node *parent, const jsi_shown_function *function) {
    return jsi_hash_text(function->name,
                         jsi_hash_pair((uintptr_t)parent, in->tree->shape.by_line ? line_key(function->frame) : 0));
}

static jsi_call_node *add_to_child(builder *in, jsi_call_node *parent, const jsi_shown_function *function,
                                   double time_ns) {
    uint64_t key = node_key(in, parent, function), at_line = jsi_hash_pair(key, line_key(function->frame));
    jsi_call_node *node = jsi_map_find(&in->nodes, key);
    if (!node) {
        jsi_map_keep(&in->nodes, key, node = JSI_RESULT(in->job, jsi_call_node));
        node->function = *function;
        node->number = ++in->tree->node_count;
        JSI_APPEND(in->job, parent->children, node);
    }
    uint64_t line_ns = jsi_map_get(&in->nodes, at_line) + (uint64_t)ceil(fmin(time_ns, JSI_LONGEST_NS));
    jsi_need(jsi_map_put(&in->nodes, at_line, line_ns));
    if ((double)line_ns > node->line_ns) node->function = *function, node->line_ns = (double)line_ns;
    node->total_ns += time_ns;
    return node;
}

static bool is_wanted(const builder *in, const jsi_shown_function *function) {
    return !in->tree->shape.filter || strcasestr(function->name, in->tree->shape.filter);
}

static void add_top_down(builder *in, const timed_stack *stack) {
    jsi_call_node *root = &in->tree->root, *node = root;
    JSI_EACH (function, stack->frames)
        if (node != root || is_wanted(in, function)) node = add_to_child(in, node, function, stack->time_ns);
    node->self_ns += stack->time_ns;
    jsi_table_add(&in->tree->leaves, &(leaf_row){stack->leaf, node}, 1);
}

const jsi_call_node *jsi_leaf_of(const jsi_call_tree *tree, jsi_leaf_kind kind, uint64_t key) {
    const leaf_row *row = jsi_table_find(&tree->leaves, jsi_hash_pair(key, kind));
    return row ? row->node : NULL;
}

static void add_bottom_up(builder *in, const timed_stack *stack) {
    jsi_call_node *root = &in->tree->root, *node = root;
    for (size_t i = stack->frames.count; i--;) {
        if (node == root && !is_wanted(in, &stack->frames.items[i])) continue;
        bool is_own = node != root || i + 1 == stack->frames.count;
        node = add_to_child(in, node, &stack->frames.items[i], stack->time_ns);
        if (is_own) node->self_ns += stack->time_ns;
    }
}

/* A root's total also has the time of what it calls. Recursion counts once. */
static void add_callees_to_roots(builder *in, const timed_stack *stack) {
    jsi_call_node *counted[JSI_MAX_FRAMES];
    size_t count = 0;
    for (size_t i = stack->frames.count; i-- && count < JSI_MAX_FRAMES;) {
        jsi_call_node *root = jsi_map_find(&in->nodes, node_key(in, &in->tree->root, &stack->frames.items[i]));
        for (size_t j = 0; root && j < count; j++)
            if (counted[j] == root) root = NULL;
        if (!root) continue;
        if (count) root->total_ns += stack->time_ns;
        counted[count++] = root;
    }
}

static int by_name(const void *left, const void *right) {
    const jsi_shown_function *a = &(*(jsi_call_node *const *)left)->function,
                             *b = &(*(jsi_call_node *const *)right)->function;
    int order = strcmp(a->name, b->name);
    return order ? order : JSI_ORDER(a->frame ? a->frame->line : 0, b->frame ? b->frame->line : 0);
}

static int by_total(const void *a, const void *b) {
    int order = JSI_ORDER((*(jsi_call_node *const *)b)->total_ns, (*(jsi_call_node *const *)a)->total_ns);
    return order ? order : by_name(a, b);
}

static int by_self(const void *a, const void *b) {
    int order = JSI_ORDER((*(jsi_call_node *const *)b)->self_ns, (*(jsi_call_node *const *)a)->self_ns);
    return order ? order : by_total(a, b);
}

static void put_in_order(jsi_call_node *node, const jsi_tree_shape *shape) {
    JSI_SORT(node->children, shape->order == JSI_BY_SELF ? by_self : by_total);
    if (shape->top) node->children.count = JSI_MIN(node->children.count, shape->top);
    if (shape->order == JSI_BY_NAME) JSI_SORT(node->children, by_name);
    JSI_EACH (child, node->children) put_in_order(*child, shape);
}

const jsi_call_tree *jsi_find_call_tree(const jsi_job *job, jsi_tree_shape shape) {
    jsi_call_tree *tree = JSI_RESULT(job, jsi_call_tree);
    builder in = {job, tree, {0}};
    tree->shape = shape;
    tree->leaves = JSI_KEYED(leaf_row, jsi_keep_first);
    timed_stacks stacks = collect_stacks(job, tree);
    complete_stacks(&stacks);
    JSI_EACH (stack, stacks) {
        tree->time_ns += stack->time_ns;
        tree->partial_ns += stack->partial ? stack->time_ns : 0;
        (shape.bottom_up ? add_bottom_up : add_top_down)(&in, stack);
    }
    JSI_EACH (stack, stacks) {
        if (shape.bottom_up) add_callees_to_roots(&in, stack);
        free(stack->frames.items);
    }
    put_in_order(&tree->root, &shape);
    free(stacks.items);
    jsi_map_free(&in.nodes);
    jsi_keep_table(job, &tree->leaves);
    return tree;
}
