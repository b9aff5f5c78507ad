/* Folds a timeline into a dependency graph for each slice of time. A node is a call site or a kind of span on one
 * rank. A call counts in the slices in which it ends. */
#pragma once

#include "aggregate/timeline/timeline.h"

#include <stdio.h>

typedef struct {
    uint64_t key;
    uint32_t number; /* in its slice, from 0 */
    uint32_t rank;
    const jsi_region *region;
    uint64_t count, time_ns;
} jsi_node;

typedef enum {
    JSI_LINK_SEQUENCE,
    JSI_LINK_NESTING,
    JSI_LINK_MESSAGE,
    JSI_LINK_COLLECTIVE,
    JSI_LINK_LAUNCH
} jsi_link_kind;

typedef struct {
    uint64_t key;
    uint32_t from, to; /* the nodes' numbers */
    jsi_link_kind kind;
    uint64_t count, bytes;
    uint64_t time_ns; /* between two calls in sequence, and otherwise the time that `to` waited */
} jsi_link;

const char *jsi_link_name(jsi_link_kind kind);

/* A step may be shorter than the length, so that slices overlap, but no more than this many do. */
enum { JSI_MAX_OPEN_SLICES = 100 };

typedef struct {
    uint64_t length_ns, step_ns; /* 0 for one slice */
} jsi_slicing;

typedef struct {
    uint64_t number, start_ns;
    jsi_table nodes, links;
} jsi_slice;

typedef struct {
    jsi_slicing slicing;
    void (*write)(const jsi_slice *slice, FILE *out);
    FILE *out;
    uint64_t first, end; /* the numbers of the open slices */
    jsi_slice open[JSI_MAX_OPEN_SLICES];
    uint64_t written;
    jsi_map gap_begins_ns;             /* the latest of each rank, from 1 */
    JSI_ARRAY(jsi_open_span) previous; /* by track: the span that ended last, and when */
} jsi_slices;

jsi_slices jsi_slices_new(jsi_slicing slicing, void (*write)(const jsi_slice *, FILE *), FILE *out);
jsi_entry_writer jsi_slices_add;
/* Writes the last slices, and frees the rest. */
void jsi_slices_finish(jsi_slices *slices);
