#include "aggregate/timeline/device_tracks.h"

#include "aggregate/devices/operations.h"
#include "base/text.h"

/* A queue that runs several commands at once takes up to this many rows. */
enum { MAX_LANES = 16 };
/* Setting a device's clock against the host's can make commands that follow each other overlap by this much. */
static const uint64_t SLIGHT_OVERLAP_NS = 5 * JSI_US;

typedef struct {
    uint64_t key;
    uint64_t free_at_ns[MAX_LANES];
} queue_row;

typedef struct {
    jsi_sorter *items;
    jsi_stream *stream;
    jsi_table queues;
    uint32_t launches;
} rank_tracks;

/* Moves the span's beginning past what the lane already holds. */
static unsigned take_lane(queue_row *queue, jsi_span *span) {
    unsigned lane = 0;
    while (lane < MAX_LANES - 1 && queue->free_at_ns[lane] > span->from_ns + SLIGHT_OVERLAP_NS) lane++;
    span->from_ns = JSI_MAX(span->from_ns, queue->free_at_ns[lane]);
    queue->free_at_ns[lane] = span->until_ns = JSI_MAX(span->until_ns, span->from_ns + 1);
    return lane;
}

static jsi_track_name host_track(const jsi_device_event *event) {
    return (jsi_track_name){JSI_TRACK_THREAD, "device calls of thread", event->thread};
}

/* An arrow's end comes just after its span has begun. */
static jsi_item arrow_end(const rank_tracks *rank, jsi_track_name track, jsi_item_kind kind, uint64_t time_ns) {
    return (jsi_item){.order = {time_ns, UINT64_MAX},
                      .title = jsi_stream_text_key(rank->stream, track.title),
                      .id = (uint64_t)rank->stream->rank->rank << 32 | rank->launches,
                      .rank = rank->stream->rank->rank,
                      .thread = track.number,
                      .kind = kind,
                      .track_kind = track.kind};
}

static void put_work(rank_tracks *rank, const jsi_known_operation *operation, const jsi_device_event *event) {
    const jsi_job *job = rank->stream->job;
    char title[JSI_MAX_TEXT_BYTES], launch[JSI_MAX_TEXT_BYTES], lane_name[32] = "";
    const char *name =
        operation->kind == JSI_KERNEL ? jsi_job_text(job, operation->name) : jsi_operation_kind_name(operation->kind);
    jsi_span span = {event->begin_ns, event->end_ns};
    unsigned lane = take_lane(jsi_table_row(&rank->queues, (uint64_t)operation->device << 32 | event->queue), &span);
    if (lane) jsi_print(lane_name, sizeof lane_name, " lane %u of", lane);
    jsi_print(title, sizeof title, "device %u (%.100s),%s queue", operation->device,
              jsi_job_text(job, operation->device_name), lane_name);
    jsi_track_name track = {JSI_TRACK_DEVICE, title, event->queue};
    jsi_put_span(rank->items, rank->stream, track, span, name, operation->path);
    if (!event->thread || event->launched_ns < job->from_ns) return;

    jsi_print(launch, sizeof launch, "launch %s", name);
    jsi_put_span(rank->items, rank->stream, host_track(event), (jsi_span){event->launched_ns, event->launched_ns},
                 launch, operation->path);
    jsi_item from = arrow_end(rank, host_track(event), JSI_ITEM_LAUNCH, event->launched_ns);
    jsi_item to = arrow_end(rank, track, JSI_ITEM_START, span.from_ns);
    from.name = to.cause = jsi_stream_text_key(rank->stream, launch);
    to.name = jsi_stream_text_key(rank->stream, name);
    from.path = to.path = operation->path;
    from.bytes = to.bytes = event->bytes;
    to.length_ns = to.order.major - event->launched_ns;
    from.order.minor--; /* work may start in the moment of its launch */
    jsi_sorter_put(rank->items, rank->stream->thread, &from);
    jsi_sorter_put(rank->items, rank->stream->thread, &to);
    rank->launches++;
}

void jsi_put_device_work(jsi_sorter *items, jsi_stream *stream) {
    if (!jsi_has_devices(stream->job)) return;
    rank_tracks rank = {items, stream, JSI_KEYED(queue_row, jsi_keep_first), 0};
    jsi_table operations = jsi_read_operations(stream);
    jsi_stream_rewind(stream, JSI_WANT(DEVICE_EVENT));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        jsi_device_event event = record->device_event;
        const jsi_known_operation *operation = jsi_operation_by_id(stream, &operations, event.operation);
        event.begin_ns = JSI_MAX(event.begin_ns, stream->job->from_ns);
        if (operation && operation->kind == JSI_DEVICE_WAIT)
            jsi_put_span(items, stream, host_track(&event), (jsi_span){event.begin_ns, event.end_ns},
                         jsi_job_text(stream->job, operation->name), operation->path);
        else if (operation)
            put_work(&rank, operation, &event);
    }
    jsi_table_free(&rank.queues);
    jsi_table_free(&operations);
}
