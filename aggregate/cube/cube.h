/* The profile as a cube: a value for each metric, call path and rank. Its totals are those of the call tree and of the
 * waits. A group's estimated computing is shared out among its ranks by their exact time outside MPI. */
#pragma once

#include "aggregate/profile/call_tree.h"
#include "aggregate/waits/tables.h"

/* Time holds computing and MPI, and that holds the waits, of which there is a metric for each jsi_pattern. */
enum {
    JSI_CUBE_TIME,
    JSI_CUBE_COMPUTING,
    JSI_CUBE_MPI,
    JSI_CUBE_VISITS,
    JSI_CUBE_BYTES,
    JSI_CUBE_WAITS = JSI_CUBE_BYTES, /* plus the pattern, of which the first is 1 */
    JSI_CUBE_METRICS = JSI_CUBE_WAITS + JSI_PATTERNS
};

typedef struct {
    const jsi_job *job;
    const jsi_call_tree *tree; /* what no sample speaks for is the value of its root */
    bool waits_are_estimated;
    JSI_ARRAY(const jsi_rank *) ranks; /* host by host */
    JSI_ARRAY(struct jsi_cube_cell) cells;
    uint32_t *position_of; /* in `ranks`, by the position in the job's */
} jsi_cube;

/* Null, with an error, where a temporary file failed. Only the first process gets the waits. */
const jsi_cube *jsi_find_cube(const jsi_job *job, jsi_error *error);

bool jsi_cube_has_values(const jsi_cube *cube, int metric, const jsi_call_node *node);

/* Of the node itself, without its callees: one for each of `ranks`. Times are nanoseconds. */
void jsi_cube_values(const jsi_cube *cube, int metric, const jsi_call_node *node, double *values);
