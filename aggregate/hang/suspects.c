#include "aggregate/hang/suspects.h"

#include "aggregate/math/graph.h"

/* A state can claim a communicator of millions, so the members looked at are bounded by the real input. */
enum { MEMBERS_PER_RANK = 64, MEMBERS_ANYWAY = 4096 };
#define NO_RANK UINT32_MAX

/* The first nodes are the job's ranks. Others stand for a collective, for "anyone", or for a rank without data. */
typedef struct {
    const jsi_job *job;
    const jsi_states *states;
    JSI_ARRAY(uint32_t) ranks;   /* of each node, or NO_RANK */
    jsi_map absent, collectives; /* their nodes, from 1 */
    jsi_arcs arcs;
    JSI_ARRAY(uint32_t) missing; /* from a collective */
    uint64_t members_left;
    uint32_t anyone;
    bool anyone_known;
} wait_graph;

static uint32_t add_node(wait_graph *graph, uint32_t rank) {
    JSI_PUSH(graph->ranks, rank);
    return (uint32_t)graph->ranks.count - 1;
}

static uint32_t node_of(wait_graph *graph, uint32_t rank) {
    const jsi_rank *known = jsi_job_rank(graph->job, rank);
    if (known) return (uint32_t)jsi_rank_position(graph->job, known);
    if (!jsi_map_get(&graph->absent, rank)) jsi_need(jsi_map_put(&graph->absent, rank, add_node(graph, rank) + 1));
    return (uint32_t)jsi_map_get(&graph->absent, rank) - 1;
}

static bool in_job(const wait_graph *graph, int64_t rank) { return rank >= 0 && rank < graph->job->rank_count; }

/* Only the world's collectives are counted, so only there is a rank that has left one told from one yet to come. */
static bool has_joined(const jsi_rank_snapshot *member, const jsi_state *waiter) {
    if (!member) return false;
    if (waiter->communicator == JSI_WORLD_COMMUNICATOR)
        return member->state.world_collectives >= waiter->world_collectives;
    return jsi_is_waiting(member) && member->state.communicator == waiter->communicator;
}

static uint32_t member_count(const wait_graph *graph, const jsi_state *state) {
    if (state->communicator == JSI_WORLD_COMMUNICATOR) return graph->job->rank_count;
    return state->listed_count == 2 ? state->member_count : JSI_MIN(state->listed_count, state->member_count);
}

static int64_t member_at(const jsi_state *state, uint32_t i) {
    if (state->communicator == JSI_WORLD_COMMUNICATOR) return i;
    if (i < state->listed_count) return state->members[i];
    return state->members[0] + (int64_t)i * (state->members[1] - state->members[0]);
}

/* Returns NO_RANK for a collective from which nobody is known to be missing. */
static uint32_t collective_node(wait_graph *graph, const jsi_state *state) {
    uint64_t key = jsi_hash_pair(state->communicator,
                                 state->communicator == JSI_WORLD_COMMUNICATOR ? state->world_collectives : 0);
    if (jsi_map_get(&graph->collectives, key)) return (uint32_t)(jsi_map_get(&graph->collectives, key) - 1);
    uint32_t node = NO_RANK;
    for (uint32_t i = 0; i < member_count(graph, state) && graph->members_left; i++, graph->members_left--) {
        int64_t member = member_at(state, i);
        if (!in_job(graph, member) || has_joined(jsi_state_of(graph->job, graph->states, (uint32_t)member), state))
            continue;
        if (node == NO_RANK) node = add_node(graph, NO_RANK);
        jsi_arc arc = {node, node_of(graph, (uint32_t)member)};
        JSI_PUSH(graph->arcs, arc);
        JSI_PUSH(graph->missing, (uint32_t)member);
    }
    jsi_need(jsi_map_put(&graph->collectives, key, (uint64_t)node + 1));
    return node;
}

/* A wait that names nobody is for the ranks that are stuck outside MPI or gone, if there are any. */
static uint32_t anyone_node(wait_graph *graph) {
    if (graph->anyone_known) return graph->anyone;
    graph->anyone_known = true;
    graph->anyone = NO_RANK;
    for (uint32_t position = 0; position < graph->states->count; position++) {
        const jsi_rank_snapshot *rank = &graph->states->items[position];
        if (jsi_is_waiting(rank) || jsi_is_orderly(rank->state.ending)) continue;
        if (graph->anyone == NO_RANK) graph->anyone = add_node(graph, NO_RANK);
        JSI_PUSH(graph->arcs, (jsi_arc){graph->anyone, position});
    }
    return graph->anyone;
}

static void add_wait(wait_graph *graph, uint32_t from, uint32_t to) {
    if (to != NO_RANK) JSI_PUSH(graph->arcs, (jsi_arc){from, to});
}

static void add_waits(wait_graph *graph) {
    uint32_t from = 0;
    JSI_EACH (rank, *graph->states) {
        const jsi_state *state = &rank->state;
        if (jsi_is_waiting(rank) && state->communicator && member_count(graph, state)) {
            add_wait(graph, from, collective_node(graph, state));
        } else if (jsi_is_waiting(rank)) {
            for (const jsi_awaited *each = state->awaited; each < state->awaited + state->awaited_count; each++)
                add_wait(graph, from,
                         in_job(graph, each->peer) ? node_of(graph, (uint32_t)each->peer) : anyone_node(graph));
            if (!state->awaited_count) add_wait(graph, from, anyone_node(graph));
        }
        from++;
    }
}

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const uint32_t *)a, *(const uint32_t *)b); }

static jsi_rank_set set_of(uint32_t *ranks, size_t count) {
    jsi_rank_set set = {0};
    if (count) qsort(ranks, count, sizeof *ranks, rising);
    for (size_t i = 0; i < count; i++) jsi_add_rank(&set, ranks[i]);
    return set;
}

/* The ranks that are waited for and wait for nobody, or only for each other. With `among`, only those in that set. */
static jsi_rank_set dead_ends(const wait_graph *graph, const jsi_rank_set *among, bool *in_cycle) {
    enum { AWAITED = 1, WAITS_ON = 2, CYCLE = 4 };
    uint32_t count, *components = jsi_components(&graph->arcs, (uint32_t)graph->ranks.count, &count);
    uint8_t *traits = JSI_NEW(uint8_t, count);
    JSI_EACH (arc, graph->arcs) {
        traits[components[arc->to]] |= AWAITED;
        traits[components[arc->from]] |= components[arc->from] == components[arc->to] ? CYCLE : WAITS_ON;
    }
    JSI_ARRAY(uint32_t) ends = {0};
    for (size_t node = 0; node < graph->ranks.count; node++) {
        uint32_t rank = graph->ranks.items[node], trait = traits[components[node]];
        if (rank == NO_RANK || (trait & (AWAITED | WAITS_ON)) != AWAITED || (among && !jsi_rank_set_has(among, rank)))
            continue;
        JSI_PUSH(ends, rank);
        *in_cycle |= trait & CYCLE;
    }
    jsi_rank_set set = set_of(ends.items, ends.count);
    free(ends.items);
    free(traits);
    free(components);
    return set;
}

jsi_suspects jsi_find_suspects(const jsi_job *job, const jsi_states *states) {
    jsi_suspects found = {0};
    wait_graph graph = {job, states, .members_left = MEMBERS_ANYWAY + MEMBERS_PER_RANK * job->ranks.count};
    JSI_EACH (rank, job->ranks) add_node(&graph, rank->rank);
    add_waits(&graph);
    bool in_cycle = false;
    if (graph.missing.count) {
        found.suspects = set_of(graph.missing.items, graph.missing.count);
        found.suspicion = JSI_MISSING_FROM_COLLECTIVE;
    } else {
        found.suspects = dead_ends(&graph, NULL, &in_cycle);
        found.suspicion = in_cycle ? JSI_IN_CYCLE : JSI_END_OF_CHAIN;
    }
    found.origins = dead_ends(&graph, &found.suspects, &in_cycle);
    if (!found.origins.count) found.origins = dead_ends(&graph, NULL, &in_cycle);
    free(graph.ranks.items);
    free(graph.arcs.items);
    free(graph.missing.items);
    jsi_map_free(&graph.absent);
    jsi_map_free(&graph.collectives);
    jsi_keep_ranks(job, found.suspects);
    jsi_keep_ranks(job, found.origins);
    return found;
}
