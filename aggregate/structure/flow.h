/* Finds loops and branches in the order of one thread's calls. The calls' sites and the steps between them form a
 * graph, whose cycles are the loops, so memory follows the program's size and not the number of its calls.
 *
 * Give all calls to jsi_flow_learn, call jsi_flow_build, then give them again to jsi_flow_measure. */
#pragma once

#include "aggregate/parallel/table.h"

typedef enum { JSI_NODE_LOOP, JSI_NODE_BRANCH, JSI_NODE_CALL } jsi_node_kind;

enum { JSI_DEEPEST_NODE = 40 };

typedef struct {
    jsi_node_kind kind;
    uint32_t depth, parent;
    uint64_t site;                /* the key of a call's */
    uint64_t count;               /* of passes: a loop's iterations, the times that a branch was taken, or calls */
    double time_ns, time_squares; /* in calls, over the passes */
    double compute_ns;            /* before those calls */
    double pass_ns;               /* of the pass under way */
} jsi_flow_node;

typedef struct {
    JSI_ARRAY(jsi_flow_node) nodes; /* each before its children. The first is a branch that holds the whole */
    jsi_table places, steps;
    uint32_t previous; /* the last call's place, from 1 */
} jsi_flow;

jsi_flow jsi_flow_new(void);
void jsi_flow_free(jsi_flow *flow);

/* Says that the next call does not follow the last, as between windows. */
static inline void jsi_flow_break(jsi_flow *flow) { flow->previous = 0; }

/* `order` is lower for the sites that the rank reached first, traced or not. */
void jsi_flow_learn(jsi_flow *flow, uint64_t site, uint32_t order);
void jsi_flow_build(jsi_flow *flow);
/* Returns the call's node. */
uint32_t jsi_flow_measure(jsi_flow *flow, uint64_t site, double compute_ns, double call_ns);
