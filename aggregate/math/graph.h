/* Directed graphs whose nodes are numbered from 0. */
#pragma once

#include "aggregate/parallel/allocate.h"

typedef struct {
    uint32_t from, to;
} jsi_arc;

typedef JSI_ARRAY(jsi_arc) jsi_arcs;

/* Numbers the strongly connected components so that every arc leads to the same number or a higher one. Where that
 * leaves a choice, those with lower nodes tend to come first. The caller frees the array, which has each node's
 * component. */
uint32_t *jsi_components(const jsi_arcs *arcs, uint32_t node_count, uint32_t *component_count);
