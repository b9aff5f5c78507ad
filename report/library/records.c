/* The reader library's cursors: each turns a rank's stream into flat records of one kind. */
#include "aggregate/run/index.h"
#include "aggregate/run/result.h"
#include "report/library/run.h"

typedef void converter(jsi_read_cursor *cursor, const jsi_record *record);

struct jsi_read_cursor {
    jsi_read_run *run;
    const jsi_rank *next_rank, *end_rank;
    converter *convert; /* null until the first read */
    jsi_stream stream;
    bool in_rank;
    jsi_map frames;     /* the present rank's, from 2 */
    jsi_buffer pending; /* the flat records of one stored record */
    size_t given_bytes; /* of those */
};

#define GIVE(cursor, ...) jsi_put_bytes(&(cursor)->pending, &(__VA_ARGS__), sizeof(__VA_ARGS__))

/* For a sample `site` is 0, and for a call `path` may be. */
static int32_t frame_of(jsi_read_cursor *cursor, uint32_t site, uint32_t path, uint32_t flags) {
    uint64_t key = (uint64_t)path << 32 | site << 8 | flags, known = jsi_map_get(&cursor->frames, key);
    if (known) return (int32_t)known - 2;
    jsi_stream *stream = &cursor->stream;
    const jsi_known_site *call =
        site ? jsi_catalog_site(stream->job->catalog, jsi_stream_site_key(stream, site)) : NULL;
    int32_t frame = jsi_read_number_stack(cursor->run, call && !path ? call->path : jsi_stream_path_key(stream, path),
                                          call ? JSI_SAMPLE_IN_MPI : flags,
                                          call ? jsi_job_text(stream->job, call->function) : NULL);
    jsi_need(jsi_map_put(&cursor->frames, key, (uint64_t)frame + 2));
    return frame;
}

static int32_t rank_of(const jsi_read_cursor *cursor) { return (int32_t)cursor->stream.rank->rank; }

static int64_t metric(const jsi_epoch *epoch, jsi_metric which) {
    return jsi_observed(epoch, which) ? (int64_t)epoch->metrics[which] : -1;
}

static void convert_epoch(jsi_read_cursor *cursor, const jsi_record *record) {
    const jsi_epoch *epoch = &record->epoch;
    GIVE(cursor,
         (jsi_read_epoch){(int64_t)epoch->begin_ns, (int64_t)epoch->end_ns, metric(epoch, JSI_MPI_NS),
                          metric(epoch, JSI_IO_NS), metric(epoch, JSI_MAIN_CPU_NS), metric(epoch, JSI_RUN_DELAY_NS),
                          metric(epoch, JSI_OTHER_CPU_NS), metric(epoch, JSI_RESIDENT_BYTES), rank_of(cursor),
                          (epoch->flags & JSI_EPOCH_SELECTED) != 0});
}

/* As in the reports, the time between the polls of a loop that only polls is time in the call. */
static void convert_call_sums(jsi_read_cursor *cursor, const jsi_record *record) {
    JSI_EACH (edge, record->epoch.edges) {
        double polling_ns = edge->flags & JSI_EDGE_WAITING ? edge->compute_ns : 0;
        GIVE(cursor,
             (jsi_read_call_sum){(int64_t)record->epoch.begin_ns, (int64_t)record->epoch.end_ns, (int64_t)edge->count,
                                 (int64_t)edge->bytes, jsi_whole(edge->call_ns + polling_ns),
                                 jsi_whole(edge->compute_ns - polling_ns), rank_of(cursor),
                                 frame_of(cursor, edge->site, 0, 0)});
    }
}

static void convert_sample(jsi_read_cursor *cursor, const jsi_record *record) {
    const jsi_sample *sample = &record->sample;
    GIVE(cursor, (jsi_read_sample){(int64_t)sample->time_ns, (int64_t)sample->weight_ns,
                                   record->window.reason == JSI_WINDOW_PLANNED ? record->window.chance : 0,
                                   rank_of(cursor), (int32_t)sample->thread,
                                   frame_of(cursor, 0, sample->path, sample->flags & JSI_SAMPLE_IN_MPI),
                                   (sample->flags & JSI_SAMPLE_BLOCKED) != 0});
}

static bool is_an_end(const jsi_message *message) {
    return message->direction == JSI_SENT || message->direction == JSI_RECEIVED;
}

static void convert_events(jsi_read_cursor *cursor, const jsi_record *record) {
    const jsi_events *batch = &record->events;
    JSI_EACH (event, batch->events) {
        jsi_read_event flat = {(int64_t)event->begin_ns,
                               (int64_t)event->end_ns,
                               0,
                               rank_of(cursor),
                               (int32_t)batch->thread,
                               frame_of(cursor, event->site, event->path, 0),
                               0};
        for (uint32_t i = 0; i < event->message_count; i++) {
            const jsi_message *message = &batch->messages.items[event->first_message + i];
            flat.messages += is_an_end(message);
            if (is_an_end(message) || message->direction == JSI_JOINED)
                flat.bytes = (int64_t)((uint64_t)flat.bytes + message->bytes);
        }
        GIVE(cursor, flat);
    }
}

static void convert_messages(jsi_read_cursor *cursor, const jsi_record *record) {
    const jsi_events *batch = &record->events;
    JSI_EACH (event, batch->events) {
        for (uint32_t i = 0; i < event->message_count; i++) {
            const jsi_message *message = &batch->messages.items[event->first_message + i];
            if (is_an_end(message))
                GIVE(cursor, (jsi_read_message){(int64_t)event->begin_ns, (int64_t)event->end_ns,
                                                (int64_t)message->bytes, (int64_t)message->communicator,
                                                rank_of(cursor), JSI_MAX(message->peer, -1), message->tag,
                                                message->direction == JSI_SENT ? JSI_READ_SENT : JSI_READ_RECEIVED,
                                                frame_of(cursor, event->site, event->path, 0), (int32_t)batch->thread});
        }
    }
}

static bool refill(jsi_read_cursor *cursor, uint32_t wanted) {
    jsi_job *job = cursor->run->job;
    const jsi_record *record = NULL;
    while (!cursor->in_rank || !(record = jsi_stream_next(&cursor->stream))) {
        if (!(cursor->in_rank = cursor->next_rank < cursor->end_rank)) return false;
        jsi_index_fetch(job, &job->sources.items[cursor->next_rank->source]);
        jsi_stream_open(&cursor->stream, job, cursor->next_rank++, (jsi_span){0, UINT64_MAX}, false);
        jsi_stream_rewind(&cursor->stream, wanted);
        jsi_map_free(&cursor->frames);
    }
    cursor->pending.count = cursor->given_bytes = 0;
    cursor->convert(cursor, record);
    jsi_need(!cursor->pending.failed);
    return true;
}

static size_t copy_out(jsi_read_cursor *cursor, uint32_t wanted, char *into, size_t most_bytes) {
    size_t bytes = 0;
    while (bytes < most_bytes && (cursor->given_bytes < cursor->pending.count || refill(cursor, wanted))) {
        size_t part = JSI_MIN(most_bytes - bytes, cursor->pending.count - cursor->given_bytes);
        if (part) memcpy(into + bytes, cursor->pending.items + cursor->given_bytes, part);
        cursor->given_bytes += part;
        bytes += part;
    }
    return bytes;
}

static ptrdiff_t read_records(jsi_read_cursor *cursor, converter *convert, uint32_t wanted, void *into, size_t most,
                              size_t size) {
    if (!cursor) return -1; /* the error is that of jsi_read_begin */
    if (cursor->convert && cursor->convert != convert)
        return jsi_fail(&jsi_read_failure, "a cursor gives one kind of record"), -1;
    cursor->convert = convert;
    JSI_READ_RETURN_IF_SHORT(cursor->run, -1);
    return (ptrdiff_t)(copy_out(cursor, wanted, into, most * size) / size);
}

ptrdiff_t jsi_read_epochs(jsi_read_cursor *cursor, jsi_read_epoch *records, size_t most) {
    return read_records(cursor, convert_epoch, JSI_WANT_METRICS, records, most, sizeof *records);
}

ptrdiff_t jsi_read_call_sums(jsi_read_cursor *cursor, jsi_read_call_sum *records, size_t most) {
    return read_records(cursor, convert_call_sums, JSI_WANT(EPOCH), records, most, sizeof *records);
}

ptrdiff_t jsi_read_samples(jsi_read_cursor *cursor, jsi_read_sample *records, size_t most) {
    return read_records(cursor, convert_sample, JSI_WANT(SAMPLE), records, most, sizeof *records);
}

ptrdiff_t jsi_read_events(jsi_read_cursor *cursor, jsi_read_event *records, size_t most) {
    return read_records(cursor, convert_events, JSI_WANT(EVENTS), records, most, sizeof *records);
}

ptrdiff_t jsi_read_messages(jsi_read_cursor *cursor, jsi_read_message *records, size_t most) {
    return read_records(cursor, convert_messages, JSI_WANT(EVENTS), records, most, sizeof *records);
}

jsi_read_cursor *jsi_read_begin(jsi_read_run *run, int32_t rank) {
    JSI_READ_RETURN_IF_SHORT(run, NULL);
    const jsi_job *job = run->job;
    const jsi_rank *first = rank == JSI_READ_ALL_RANKS ? job->ranks.items : jsi_job_rank(job, (uint32_t)rank);
    if (!first)
        return jsi_fail(&jsi_read_failure, "rank %d has no data. The job had ranks 0 to %u", rank, job->rank_count - 1),
               NULL;
    jsi_read_cursor *cursor = JSI_NEW(jsi_read_cursor, 1);
    cursor->run = run;
    cursor->next_rank = first;
    cursor->end_rank = first + (rank == JSI_READ_ALL_RANKS ? job->ranks.count : 1);
    jsi_stream_init(&cursor->stream, job, 0);
    cursor->stream.remarks = &job->work->remarks;
    return cursor;
}

void jsi_read_end(jsi_read_cursor *cursor) {
    if (!cursor) return;
    if (!cursor->run->is_broken) jsi_stream_free(&cursor->stream);
    jsi_map_free(&cursor->frames);
    free(cursor->pending.items);
    free(cursor);
}
