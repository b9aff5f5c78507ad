/* The job's trace as one sequence of entries, for the exports. It holds the messages and collectives of which all ends
 * were traced, and no receive comes before its send. Each track's entries are in the order of time. */
#pragma once

#include "aggregate/timeline/items.h"
#include "aggregate/trace/matching.h"

typedef struct {
    uint32_t index; /* from 0, in the order in which tracks first appear */
    uint32_t rank, thread;
    jsi_track_kind kind;
    char *title; /* such as `thread 0` */
    JSI_ARRAY(struct jsi_open_span) open;
} jsi_track;

/* A call site, a kind of span, or a sample's stack. */
typedef struct {
    uint32_t index; /* from 0, as for tracks */
    const char *name;
    const jsi_frame *frame; /* where the program is, or null */
    uint64_t path;
    jsi_call_kind call_kind;
    jsi_track_kind track_kind;
} jsi_region;

typedef struct jsi_open_span {
    const jsi_region *region;
    uint64_t begin_ns;
} jsi_open_span;

typedef struct {
    jsi_item item;
    uint64_t time_ns;
    const jsi_track *track;
    const jsi_region *region;
    const jsi_region *cause; /* null unless the item has one */
    uint64_t begin_ns;       /* of the span that a JSI_ITEM_LEAVE ends */
} jsi_entry;

typedef struct {
    const jsi_job *job;
    jsi_matching matching;
    JSI_ARRAY(jsi_track *) tracks;
    JSI_ARRAY(jsi_region *) regions;
    jsi_map tracks_by_key, regions_by_key;
    uint64_t call_count, sample_count;
    uint64_t span_count; /* of OpenMP and of devices */
} jsi_timeline;

typedef void jsi_entry_writer(const jsi_entry *entry, void *context);

/* All processes call it, and the first one's `write` gets the entries. Close the timeline whether or not it succeeds;
 * its tracks and regions last until then. */
bool jsi_read_timeline(const jsi_job *job, jsi_timeline *timeline, jsi_entry_writer *write, void *context,
                       jsi_error *error);
void jsi_close_timeline(jsi_timeline *timeline);
