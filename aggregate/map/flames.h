/* The sampled stacks of each part of the map, of each finding, and of the rest of the run. */
#pragma once

#include "aggregate/map/frame_tree.h"
#include "aggregate/map/grid.h"

typedef struct {
    jsi_rank_set ranks;
    jsi_rank_set delayed; /* ranks whose stacks are not the ordinary ones meanwhile, since they wait */
    double begin_ns, end_ns;
} jsi_outline;

enum { JSI_MAX_OUTLINES = 20 };

typedef struct {
    uint64_t frame;   /* its position in the tree */
    double weight_ns; /* that its samples stand for on their own ranks */
} jsi_flame;

typedef struct {
    uint64_t samples;
    double weight_ns, rare_ns;
    JSI_ARRAY(jsi_flame) stacks;
    uint64_t row, step; /* of a cell */
} jsi_flame_graph;

typedef struct {
    jsi_frame_tree tree;
    uint64_t bands_per_row;
    jsi_flame_graph baseline; /* the planned samples outside all findings */
    JSI_ARRAY(jsi_flame_graph) findings, cells;
} jsi_flames;

jsi_flames jsi_find_flames(const jsi_job *job, const jsi_grid *grid, const jsi_outline *findings, size_t finding_count);
