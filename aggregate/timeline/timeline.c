#include "aggregate/timeline/timeline.h"

#include "aggregate/timeline/causality.h"
#include "aggregate/timeline/device_tracks.h"
#include "aggregate/timeline/openmp_tracks.h"

static jsi_track_source *const sources[] = {
    jsi_put_calls, jsi_put_samples, jsi_put_gaps, jsi_put_device_work, jsi_put_constructs,
};

typedef struct {
    jsi_timeline *timeline;
    jsi_entry_writer *write;
    void *context;
} reading;

/* ---- Making items ---- */

static void put_tracks(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)out;
    for (size_t i = 0; i < JSI_COUNT(sources); i++) sources[i]((jsi_sorter *)context, stream);
}

static jsi_item item_of(const jsi_end *end, jsi_item_kind kind, bool nonblocking) {
    jsi_item item = jsi_call_item(&end->call, kind);
    item.id = end->key;
    item.bytes = end->bytes;
    item.communicator = end->communicator;
    item.peer = end->peer;
    item.tag = end->tag;
    item.nonblocking = nonblocking;
    return item;
}

static void put_end(jsi_sorter *items, unsigned thread, const jsi_end *end, jsi_item_kind kind, bool nonblocking) {
    jsi_item item = item_of(end, kind, nonblocking);
    jsi_sorter_put(items, thread, &item);
}

static void put_dependent(jsi_sorter *items, unsigned thread, jsi_item item, const jsi_end *waiter,
                          const jsi_end *cause) {
    item.peer = cause ? (int32_t)cause->call.rank : JSI_NO_PEER;
    item.cause = cause ? cause->call.site : 0;
    item.length_ns = cause ? jsi_waited_ns(&waiter->call, &cause->call) : 0;
    jsi_sorter_put(items, thread, &item);
}

/* A request of which only one of the two calls was traced is given as a blocking call. */
static void put_message(const jsi_match *match, jsi_match_rows rows, unsigned thread) {
    jsi_sorter *items = rows.sorter;
    if (!match->sent || !match->received) return;
    bool send_request = match->finished && match->finished != match->sent;
    bool receive_request = match->posted && match->posted != match->received;
    put_end(items, thread, match->sent, JSI_ITEM_SEND, send_request);
    if (send_request) put_end(items, thread, match->finished, JSI_ITEM_SEND_DONE, true);
    if (receive_request) put_end(items, thread, match->posted, JSI_ITEM_POST, true);
    jsi_item received = item_of(match->received, JSI_ITEM_RECEIVE, receive_request);
    received.bytes = match->sent->bytes;
    put_dependent(items, thread, received, match->probed ? match->probed : match->received, match->sent);
}

static void put_collective(const jsi_meeting *meeting, jsi_match_rows rows, unsigned thread) {
    jsi_sorter *items = rows.sorter;
    for (const jsi_part *part = meeting->parts; meeting->whole && part < meeting->parts + meeting->count; part++) {
        if (!part->joined || !part->left) continue;
        put_end(items, thread, part->joined, JSI_ITEM_JOIN, part->joined != part->left);
        jsi_item done = item_of(part->left, JSI_ITEM_COLLECTIVE_DONE, part->joined != part->left);
        done.tag = meeting->root;
        put_dependent(items, thread, done, part->left, jsi_part_takes(meeting, part) ? meeting->last : NULL);
    }
}

/* ---- Making entries of them ---- */

static char *track_title(const jsi_job *job, const jsi_item *item) {
    if (item->title) return jsi_new_text("%s %u", jsi_job_text(job, item->title), item->thread);
    if (item->track_kind == JSI_TRACK_GAPS) return jsi_copy_text("tracing");
    if (item->track_kind == JSI_TRACK_SAMPLES && item->thread - JSI_FIRST_OMP_SAMPLE_THREAD < JSI_MAX_OMP_THREADS)
        return jsi_new_text("samples of OpenMP thread %u", item->thread - JSI_FIRST_OMP_SAMPLE_THREAD);
    return jsi_new_text(item->track_kind == JSI_TRACK_SAMPLES ? "samples of thread %u" : "thread %u", item->thread);
}

static jsi_track *track_of(jsi_timeline *timeline, const jsi_item *item) {
    uint64_t key = jsi_hash_pair((uint64_t)item->rank << 32 | item->thread, item->title + item->track_kind);
    jsi_track *track = jsi_map_find(&timeline->tracks_by_key, key);
    if (track) return track;
    track = JSI_NEW(jsi_track, 1);
    *track = (jsi_track){(uint32_t)timeline->tracks.count, item->rank, item->thread, item->track_kind,
                         .title = track_title(timeline->job, item)};
    jsi_map_keep(&timeline->tracks_by_key, key, track);
    JSI_PUSH(timeline->tracks, track);
    return track;
}

static void describe_region(const jsi_job *job, jsi_region *region, uint64_t name) {
    if (region->track_kind == JSI_TRACK_CALLS) {
        const jsi_known_site *site = jsi_catalog_site(job->catalog, name);
        region->name = jsi_site_function(job, name);
        region->frame = jsi_site_frame(job, name);
        region->path = site->path;
        region->call_kind = site->kind;
    } else if (region->track_kind == JSI_TRACK_SAMPLES) {
        const jsi_frame *innermost = jsi_innermost_frame(job, region->path);
        region->name = innermost ? innermost->function : JSI_UNKNOWN_NAME;
        region->frame = jsi_program_frame(job, region->path);
    } else {
        region->name = jsi_job_text(job, name);
        region->frame = jsi_program_frame(job, region->path);
    }
}

static const jsi_region *region_of(jsi_timeline *timeline, jsi_track_kind kind, uint64_t name, uint64_t path) {
    uint64_t key = kind == JSI_TRACK_CALLS ? name : jsi_hash_pair(name + kind, path);
    jsi_region *region = jsi_map_find(&timeline->regions_by_key, key);
    if (region) return region;
    region = JSI_NEW(jsi_region, 1);
    *region = (jsi_region){(uint32_t)timeline->regions.count, .path = path, .track_kind = kind};
    describe_region(timeline->job, region, name);
    jsi_map_keep(&timeline->regions_by_key, key, region);
    JSI_PUSH(timeline->regions, region);
    return region;
}

static void count_item(jsi_timeline *timeline, const jsi_item *item) {
    timeline->sample_count += item->kind == JSI_ITEM_SAMPLE;
    if (item->kind != JSI_ITEM_ENTER) return;
    timeline->call_count += item->track_kind == JSI_TRACK_CALLS;
    timeline->span_count += item->track_kind == JSI_TRACK_THREAD || item->track_kind == JSI_TRACK_DEVICE;
}

static void write_item(const jsi_item *item, void *context) {
    const reading *work = context;
    jsi_track *track = track_of(work->timeline, item);
    jsi_entry entry = {*item, item->order.major, track,
                       .region = region_of(work->timeline, item->track_kind, item->name, item->path)};
    if (item->kind == JSI_ITEM_START)
        entry.cause = region_of(work->timeline, JSI_TRACK_THREAD, item->cause, item->path);
    else if (item->cause)
        entry.cause = region_of(work->timeline, JSI_TRACK_CALLS, item->cause, 0);
    if (item->kind == JSI_ITEM_ENTER) JSI_PUSH(track->open, (jsi_open_span){entry.region, entry.time_ns});
    if (item->kind == JSI_ITEM_LEAVE) {
        if (!track->open.count) return;
        jsi_open_span span = track->open.items[--track->open.count];
        entry.region = span.region;
        entry.begin_ns = span.begin_ns;
    }
    count_item(work->timeline, item);
    work->write(&entry, work->context);
}

bool jsi_read_timeline(const jsi_job *job, jsi_timeline *timeline, jsi_entry_writer *write, void *context,
                       jsi_error *error) {
    const jsi_matcher matcher = {"Writing", sizeof(jsi_item), put_message, put_collective, .all_ranks = false};
    *timeline = (jsi_timeline){.job = job};
    const jsi_coverage *coverage = jsi_coverage_of(job, false);
    bool matched = jsi_match_ends(job, coverage, &matcher, &timeline->matching, error);
    if (!matched) return false;
    job = timeline->job = timeline->matching.job;
    jsi_sorter *items = timeline->matching.rows.sorter;
    jsi_run_pass(job, &(jsi_pass){"Sorting the trace", 0, put_tracks, .context = items}, NULL, 0);
    jsi_causality causality = {write_item, .context = &(reading){timeline, write, context}};
    for (const jsi_item *item; (item = jsi_sorter_next(items));) jsi_causality_add(&causality, item);
    jsi_causality_finish(&causality);
    return jsi_sorter_close(items, error);
}

void jsi_close_timeline(jsi_timeline *timeline) {
    JSI_EACH (track, timeline->tracks) {
        free((*track)->title);
        free((*track)->open.items);
    }
    jsi_map_release(&timeline->tracks_by_key, free);
    jsi_map_release(&timeline->regions_by_key, free);
    free(timeline->tracks.items);
    free(timeline->regions.items);
    jsi_matching_free(&timeline->matching);
}
