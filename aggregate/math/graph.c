#include "aggregate/math/graph.h"

/* Tarjan's search, with a stack of its own, since a chain of waits can be as long as the job is wide. */

#define UNASSIGNED UINT32_MAX

typedef struct {
    size_t next_arc, end_arc;
    uint32_t order, lowest; /* from 1 */
} node;

typedef struct {
    node *nodes;
    uint32_t *targets, *components;
    uint32_t *path, *open; /* the nodes being searched, and those without a component yet */
    uint32_t path_length, open_count, visited, found;
} search;

static void list_targets(search *state, const jsi_arcs *arcs, uint32_t node_count) {
    JSI_EACH (arc, *arcs) state->nodes[arc->from].end_arc++;
    size_t start = 0;
    for (node *each = state->nodes; each < state->nodes + node_count; each++) {
        each->next_arc = start;
        start += each->end_arc;
        each->end_arc = each->next_arc;
    }
    JSI_EACH (arc, *arcs) state->targets[state->nodes[arc->from].end_arc++] = arc->to;
}

static void enter(search *state, uint32_t at) {
    state->nodes[at].order = state->nodes[at].lowest = ++state->visited;
    state->components[at] = UNASSIGNED;
    state->path[state->path_length++] = state->open[state->open_count++] = at;
}

static void leave(search *state, uint32_t at) {
    const node *left = &state->nodes[at];
    if (--state->path_length) {
        node *parent = &state->nodes[state->path[state->path_length - 1]];
        parent->lowest = JSI_MIN(parent->lowest, left->lowest);
    }
    if (left->lowest != left->order) return;
    while (state->components[at] == UNASSIGNED) state->components[state->open[--state->open_count]] = state->found;
    state->found++;
}

static void search_from(search *state, uint32_t root) {
    for (enter(state, root); state->path_length;) {
        uint32_t at = state->path[state->path_length - 1];
        node *here = &state->nodes[at];
        if (here->next_arc == here->end_arc) {
            leave(state, at);
            continue;
        }
        uint32_t to = state->targets[here->next_arc++];
        if (!state->nodes[to].order)
            enter(state, to);
        else if (state->components[to] == UNASSIGNED)
            here->lowest = JSI_MIN(here->lowest, state->nodes[to].order);
    }
}

uint32_t *jsi_components(const jsi_arcs *arcs, uint32_t node_count, uint32_t *component_count) {
    search state = {JSI_NEW(node, node_count), JSI_NEW(uint32_t, arcs->count), JSI_NEW(uint32_t, node_count),
                    JSI_NEW(uint32_t, node_count), .open = JSI_NEW(uint32_t, node_count)};
    list_targets(&state, arcs, node_count);
    /* Components are found last first. */
    for (uint32_t root = node_count; root-- > 0;)
        if (!state.nodes[root].order) search_from(&state, root);
    for (uint32_t i = 0; i < node_count; i++) state.components[i] = state.found - 1 - state.components[i];
    *component_count = state.found;
    free(state.nodes);
    free(state.targets);
    free(state.path);
    free(state.open);
    return state.components;
}
