#include "aggregate/timeline/dependencies.h"

const char *jsi_link_name(jsi_link_kind kind) {
    static const char *const names[] = {"sequence", "nesting", "message", "collective", "launch"};
    return names[kind];
}

jsi_slices jsi_slices_new(jsi_slicing slicing, void (*write)(const jsi_slice *, FILE *), FILE *out) {
    return (jsi_slices){slicing, write, .out = out};
}

static jsi_slice *slice_at(jsi_slices *slices, uint64_t number) { return &slices->open[number % JSI_MAX_OPEN_SLICES]; }

static void end_slices_before(jsi_slices *slices, uint64_t number) {
    for (; slices->first < JSI_MIN(number, slices->end); slices->first++) {
        jsi_slice *slice = slice_at(slices, slices->first);
        if (slice->nodes.count) slices->write(slice, slices->out), slices->written++;
        jsi_table_free(&slice->nodes);
        jsi_table_free(&slice->links);
    }
    if (number > slices->end) slices->first = slices->end = number;
}

static void move_to(jsi_slices *slices, uint64_t time_ns) {
    uint64_t length_ns = slices->slicing.length_ns, step_ns = slices->slicing.step_ns;
    if (step_ns && time_ns >= length_ns) end_slices_before(slices, (time_ns - length_ns) / step_ns + 1);
    for (; slices->end <= (step_ns ? time_ns / step_ns : 0); slices->end++)
        *slice_at(slices, slices->end) =
            (jsi_slice){slices->end, slices->end * step_ns, JSI_KEYED(jsi_node, jsi_keep_first),
                        JSI_KEYED(jsi_link, jsi_keep_first)};
}

static jsi_node *node_of(jsi_slice *slice, uint32_t rank, const jsi_region *region) {
    jsi_node *node = jsi_table_row(&slice->nodes, (uint64_t)rank << 32 | region->index);
    if (!node->region) *node = (jsi_node){node->key, (uint32_t)slice->nodes.count - 1, rank, .region = region};
    return node;
}

static void add_link(jsi_slices *slices, jsi_link_kind kind, uint32_t rank, const jsi_region *region,
                     const jsi_entry *entry, uint64_t time_ns) {
    for (uint64_t number = slices->first; number < slices->end; number++) {
        jsi_slice *slice = slice_at(slices, number);
        uint32_t from = node_of(slice, rank, region)->number;
        uint32_t to = node_of(slice, entry->track->rank, entry->region)->number;
        jsi_link *link = jsi_table_row(&slice->links, jsi_hash_pair((uint64_t)from << 32 | to, kind));
        *link = (jsi_link){
            link->key, from, to, kind, link->count + 1, link->bytes + entry->item.bytes, link->time_ns + time_ns};
    }
}

static void add_span(jsi_slices *slices, const jsi_entry *entry) {
    const jsi_track *track = entry->track;
    for (uint64_t number = slices->first; number < slices->end; number++) {
        jsi_node *node = node_of(slice_at(slices, number), track->rank, entry->region);
        node->count++;
        node->time_ns += entry->time_ns - entry->begin_ns;
    }
    jsi_open_span *previous = &slices->previous.items[track->index];
    if (previous->region && previous->begin_ns <= entry->begin_ns)
        add_link(slices, JSI_LINK_SEQUENCE, track->rank, previous->region, entry, entry->begin_ns - previous->begin_ns);
    else if (track->open.count)
        add_link(slices, JSI_LINK_NESTING, track->rank, track->open.items[track->open.count - 1].region, entry, 0);
    *previous = (jsi_open_span){entry->region, entry->time_ns};
}

/* What was traced last before a gap need not be what came before the next call. */
static bool follows_gap(const jsi_slices *slices, const jsi_entry *entry) {
    return jsi_map_get(&slices->gap_begins_ns, entry->track->rank) >
           slices->previous.items[entry->track->index].begin_ns;
}

void jsi_slices_add(const jsi_entry *entry, void *context) {
    jsi_slices *slices = context;
    const jsi_item *item = &entry->item;
    if (item->track_kind == JSI_TRACK_GAPS) {
        if (item->kind == JSI_ITEM_ENTER) jsi_need(jsi_map_put(&slices->gap_begins_ns, item->rank, entry->time_ns + 1));
        return;
    }
    move_to(slices, entry->time_ns);
    if (item->kind == JSI_ITEM_LEAVE) {
        jsi_need(JSI_RESERVE(slices->previous, entry->track->index + 1));
        if (follows_gap(slices, entry)) slices->previous.items[entry->track->index].region = NULL;
        add_span(slices, entry);
    } else if (item->kind == JSI_ITEM_START) {
        add_link(slices, JSI_LINK_LAUNCH, item->rank, entry->cause, entry, item->length_ns);
    } else if (item->kind == JSI_ITEM_RECEIVE) {
        add_link(slices, JSI_LINK_MESSAGE, (uint32_t)item->peer, entry->cause, entry, item->length_ns);
    } else if (entry->cause && (uint32_t)item->peer != item->rank) {
        add_link(slices, JSI_LINK_COLLECTIVE, (uint32_t)item->peer, entry->cause, entry, item->length_ns);
    }
}

void jsi_slices_finish(jsi_slices *slices) {
    end_slices_before(slices, slices->end);
    jsi_map_free(&slices->gap_begins_ns);
    free(slices->previous.items);
}
