#include "aggregate/structure/flow.h"

#include "aggregate/math/graph.h"

#define OUTSIDE UINT32_MAX

/* A site. */
typedef struct {
    uint64_t key;
    uint64_t order; /* in which the rank first reached it, from 1 */
    uint32_t node;
    uint32_t local; /* its number in the body being laid out, or OUTSIDE */
} place;

typedef struct {
    uint64_t key, count;
    uint32_t from, to;
    uint32_t repeats; /* the loop whose next iteration it begins, or 0 */
} step;

typedef JSI_ARRAY(uint32_t) numbers;

/* Places and the steps that touch them. Its parts, which are single calls and loops, are numbered in running order. */
typedef struct {
    numbers places, steps;
    uint32_t *part_of; /* by local number */
    uint32_t part_count;
} body;

jsi_flow jsi_flow_new(void) {
    return (jsi_flow){.places = JSI_KEYED(place, jsi_keep_first), .steps = JSI_KEYED(step, jsi_keep_first)};
}

void jsi_flow_free(jsi_flow *flow) {
    free(flow->nodes.items);
    jsi_table_free(&flow->places);
    jsi_table_free(&flow->steps);
}

static place *place_at(const jsi_flow *flow, uint32_t number) { return jsi_table_at(&flow->places, number); }
static step *step_at(const jsi_flow *flow, uint32_t number) { return jsi_table_at(&flow->steps, number); }
static uint64_t step_key(uint32_t from, uint32_t to) { return (uint64_t)from << 32 | to; }

void jsi_flow_learn(jsi_flow *flow, uint64_t site, uint32_t order) {
    place *here = jsi_table_row(&flow->places, site);
    if (!here->order || order < here->order) here->order = (uint64_t)order + 1;
    uint32_t to = (uint32_t)(here - place_at(flow, 0));
    if (flow->previous) {
        step *taken = jsi_table_row(&flow->steps, step_key(flow->previous - 1, to));
        *taken = (step){taken->key, taken->count + 1, flow->previous - 1, to, 0};
    }
    flow->previous = to + 1;
}

/* ---- Building the tree ---- */

static void number_places(const jsi_flow *flow, const body *whole) {
    JSI_EACH (number, whole->steps)
        place_at(flow, step_at(flow, *number)->from)->local = place_at(flow, step_at(flow, *number)->to)->local =
            OUTSIDE;
    for (uint32_t i = 0; i < whole->places.count; i++) place_at(flow, whole->places.items[i])->local = i;
}

static uint32_t part_of(const jsi_flow *flow, const body *whole, uint32_t number) {
    uint32_t local = place_at(flow, number)->local;
    return local == OUTSIDE ? OUTSIDE : whole->part_of[local];
}

/* Leaves out the steps that repeat a loop, and those that lead to `cut`. */
static void find_parts(const jsi_flow *flow, body *whole, uint32_t cut) {
    number_places(flow, whole);
    jsi_arcs arcs = {0};
    JSI_EACH (number, whole->steps) {
        const step *each = step_at(flow, *number);
        jsi_arc arc = {place_at(flow, each->from)->local, place_at(flow, each->to)->local};
        if (!each->repeats && each->to != cut && arc.from != OUTSIDE && arc.to != OUTSIDE) JSI_PUSH(arcs, arc);
    }
    free(whole->part_of);
    whole->part_of = jsi_components(&arcs, (uint32_t)whole->places.count, &whole->part_count);
    free(arcs.items);
}

/* Where the loop is most often entered, or if no window shows that, the call that the rank made first. */
static uint32_t find_head(const jsi_flow *flow, const body *loop) {
    number_places(flow, loop);
    step best = {.to = loop->places.items[0]};
    JSI_EACH (number, loop->steps) {
        const step *each = step_at(flow, *number);
        bool enters = each->repeats || place_at(flow, each->from)->local == OUTSIDE;
        if (enters && place_at(flow, each->to)->local != OUTSIDE && each->count > best.count) best = *each;
    }
    return best.to;
}

/* Nested loops can share a head. The steps back from the end of the body belong to the outer loop, and those from
 * which the body can still go on are left for the inner ones. */
static void mark_repeats(const jsi_flow *flow, body *loop, uint32_t node) {
    uint32_t head = find_head(flow, loop);
    find_parts(flow, loop, head);
    bool *goes_on = JSI_NEW(bool, loop->part_count);
    JSI_EACH (number, loop->steps) {
        const step *each = step_at(flow, *number);
        uint32_t from = part_of(flow, loop, each->from), to = part_of(flow, loop, each->to);
        if (!each->repeats && each->to != head && from != OUTSIDE && to != OUTSIDE && from != to) goes_on[from] = true;
    }
    JSI_EACH (number, loop->steps) {
        step *each = step_at(flow, *number);
        uint32_t from = part_of(flow, loop, each->from);
        if (!each->repeats && each->to == head && from != OUTSIDE && !goes_on[from]) each->repeats = node;
    }
    free(goes_on);
}

/* How a part sits among the others. */
typedef struct {
    body inside;
    bool is_loop;
    int bypasses;                     /* the change, from the part before, in the number of steps that go round it */
    bool other_way_in, other_way_out; /* than from the part before, and to the part after */
} part;

static void add_bypass(part *parts, uint32_t first, uint32_t end) {
    if (first >= end) return;
    parts[first].bypasses++;
    parts[end].bypasses--;
}

static void place_step(const jsi_flow *flow, const body *whole, uint32_t number, part *parts) {
    const step *each = step_at(flow, number);
    uint32_t from = part_of(flow, whole, each->from), to = part_of(flow, whole, each->to);
    if (from != OUTSIDE) JSI_PUSH(parts[from].inside.steps, number);
    if (to != OUTSIDE && to != from) JSI_PUSH(parts[to].inside.steps, number);
    if (each->repeats || from == OUTSIDE || to == OUTSIDE) {
        if (from != OUTSIDE) parts[from].other_way_out = true;
        if (from != OUTSIDE) add_bypass(parts, from + 1, whole->part_count);
        if (to != OUTSIDE) parts[to].other_way_in = true;
        if (to != OUTSIDE) add_bypass(parts, 0, to);
    } else if (from == to) {
        parts[from].is_loop = true;
    } else if (to > from + 1) {
        parts[from].other_way_out = parts[to].other_way_in = true;
        add_bypass(parts, from + 1, to);
    }
}

static uint32_t add_node(jsi_flow *flow, jsi_node_kind kind, uint32_t parent) {
    jsi_flow_node node = {.kind = kind, .depth = flow->nodes.items[parent].depth + 1, .parent = parent};
    JSI_PUSH(flow->nodes, node);
    return (uint32_t)flow->nodes.count - 1;
}

static void lay_out(jsi_flow *flow, body *whole, uint32_t parent);

static void add_part(jsi_flow *flow, part *each, uint32_t parent) {
    const uint32_t levels_per_loop = 3; /* itself, a branch and a call */
    if (each->is_loop && flow->nodes.items[parent].depth + levels_per_loop <= JSI_DEEPEST_NODE) {
        uint32_t loop = add_node(flow, JSI_NODE_LOOP, parent);
        mark_repeats(flow, &each->inside, loop);
        lay_out(flow, &each->inside, loop);
        return;
    }
    JSI_EACH (number, each->inside.places) {
        place *call = place_at(flow, *number);
        call->node = add_node(flow, JSI_NODE_CALL, parent);
        flow->nodes.items[call->node].site = call->key;
    }
}

static void free_body(body *whole) {
    free(whole->places.items);
    free(whole->steps.items);
    free(whole->part_of);
}

/* Parts that some step goes round are in a branch, and share one where each leads only to the next. */
static void lay_out(jsi_flow *flow, body *whole, uint32_t parent) {
    find_parts(flow, whole, OUTSIDE);
    part *parts = JSI_NEW(part, whole->part_count + 1);
    JSI_EACH (number, whole->places) JSI_PUSH(parts[part_of(flow, whole, *number)].inside.places, *number);
    JSI_EACH (number, whole->steps) place_step(flow, whole, *number, parts);
    uint32_t holder = parent;
    int bypasses = 0;
    for (uint32_t i = 0; i < whole->part_count; i++) {
        bypasses += parts[i].bypasses;
        if (!bypasses)
            holder = parent;
        else if (holder == parent || parts[i].other_way_in || parts[i - 1].other_way_out)
            holder = add_node(flow, JSI_NODE_BRANCH, parent);
        add_part(flow, &parts[i], holder);
        free_body(&parts[i].inside);
    }
    free(parts);
}

static int earlier_place(const void *a, const void *b, void *flow) {
    return JSI_ORDER(place_at(flow, *(const uint32_t *)a)->order, place_at(flow, *(const uint32_t *)b)->order);
}

static int earlier_step(const void *left, const void *right, void *flow) {
    const step *a = step_at(flow, *(const uint32_t *)left), *b = step_at(flow, *(const uint32_t *)right);
    int order = earlier_place(&a->from, &b->from, flow);
    return order ? order : earlier_place(&a->to, &b->to, flow);
}

/* Where the windows happened to open must not decide any choice, so the numbers are put in the rank's own order. */
static numbers in_order(jsi_flow *flow, size_t count, int (*compare)(const void *, const void *, void *)) {
    numbers all = {0};
    for (uint32_t i = 0; i < count; i++) JSI_PUSH(all, i);
    if (count) qsort_r(all.items, count, sizeof *all.items, compare, flow);
    return all;
}

void jsi_flow_build(jsi_flow *flow) {
    JSI_PUSH(flow->nodes, (jsi_flow_node){.kind = JSI_NODE_BRANCH});
    body whole = {.places = in_order(flow, flow->places.count, earlier_place),
                  .steps = in_order(flow, flow->steps.count, earlier_step)};
    lay_out(flow, &whole, 0);
    free_body(&whole);
    jsi_flow_break(flow);
}

/* ---- Measuring ---- */

static uint32_t common_ancestor(const jsi_flow *flow, uint32_t a, uint32_t b) {
    while (a != b) {
        if (a > b)
            a = flow->nodes.items[a].parent;
        else
            b = flow->nodes.items[b].parent;
    }
    return a;
}

/* The innermost node whose pass goes on through the step to `to`. */
static uint32_t continuing_node(const jsi_flow *flow, uint32_t to) {
    if (!flow->previous) return 0;
    const step *taken = jsi_table_find(&flow->steps, step_key(flow->previous - 1, to));
    if (taken && taken->repeats) return flow->nodes.items[taken->repeats].parent;
    return common_ancestor(flow, place_at(flow, flow->previous - 1)->node,
                           flow->nodes.items[place_at(flow, to)->node].parent);
}

uint32_t jsi_flow_measure(jsi_flow *flow, uint64_t site, double compute_ns, double call_ns) {
    const place *here = jsi_table_find(&flow->places, site);
    if (!here) return 0;
    uint32_t to = (uint32_t)(here - place_at(flow, 0)), continuing = continuing_node(flow, to);
    for (uint32_t at = here->node;; at = flow->nodes.items[at].parent) {
        jsi_flow_node *node = &flow->nodes.items[at];
        if (at > continuing || !node->count) {
            node->count++;
            node->pass_ns = 0;
        }
        node->time_squares += call_ns * (2 * node->pass_ns + call_ns);
        node->pass_ns += call_ns;
        node->time_ns += call_ns;
        node->compute_ns += compute_ns;
        if (at == 0) break;
    }
    flow->previous = to + 1;
    return here->node;
}
