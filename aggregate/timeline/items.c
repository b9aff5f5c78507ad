#include "aggregate/timeline/items.h"

/* One window follows another, or the rank's end, by less than this. */
#define MIN_GAP_NS JSI_MS

void jsi_put_span(jsi_sorter *items, jsi_stream *stream, jsi_track_name track, jsi_span span, const char *name,
                  uint64_t path_key) {
    jsi_item item = {.name = jsi_stream_text_key(stream, name),
                     .path = path_key,
                     .title = track.title ? jsi_stream_text_key(stream, track.title) : 0,
                     .rank = stream->rank->rank,
                     .thread = track.number,
                     .kind = JSI_ITEM_ENTER,
                     .track_kind = track.kind};
    /* At one moment, spans end before others begin, and the longest begins first. */
    uint64_t end_ns = JSI_MAX(span.until_ns, span.from_ns + 1);
    item.order = (jsi_order){span.from_ns, UINT64_MAX - end_ns};
    jsi_sorter_put(items, stream->thread, &item);
    item.kind = JSI_ITEM_LEAVE;
    item.order = (jsi_order){end_ns, 0};
    jsi_sorter_put(items, stream->thread, &item);
}

void jsi_put_calls(jsi_sorter *items, jsi_stream *stream) {
    jsi_calls calls;
    for (jsi_calls_open(&calls, stream); jsi_calls_next(&calls);) {
        jsi_item enter = jsi_call_item(&calls.call, JSI_ITEM_ENTER), leave = jsi_call_item(&calls.call, JSI_ITEM_LEAVE);
        jsi_sorter_put(items, stream->thread, &enter);
        jsi_sorter_put(items, stream->thread, &leave);
    }
    jsi_calls_close(&calls);
}

jsi_item jsi_call_item(const jsi_traced_call *call, jsi_item_kind kind) {
    return (jsi_item){.order = {kind <= JSI_ITEM_JOIN ? call->begin_ns : call->end_ns,
                                (uint64_t)call->number * JSI_ITEM_KINDS + kind},
                      .name = call->site,
                      .rank = call->rank,
                      .thread = call->thread,
                      .kind = kind};
}

void jsi_put_samples(jsi_sorter *items, jsi_stream *stream) {
    jsi_stream_rewind(stream, JSI_WANT(SAMPLE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        jsi_sorter_put(items, stream->thread,
                       &(jsi_item){.order = {record->sample.time_ns, 0},
                                   .path = jsi_stream_path_key(stream, record->sample.path),
                                   .length_ns = record->sample.weight_ns,
                                   .rank = stream->rank->rank,
                                   .thread = record->sample.thread,
                                   .kind = JSI_ITEM_SAMPLE,
                                   .track_kind = JSI_TRACK_SAMPLES});
}

static void put_gap(jsi_sorter *items, jsi_stream *stream, jsi_span span, const char *name) {
    if (span.until_ns >= span.from_ns + MIN_GAP_NS)
        jsi_put_span(items, stream, (jsi_track_name){.kind = JSI_TRACK_GAPS}, span, name, JSI_PATH_WHOLE);
}

void jsi_put_gaps(jsi_sorter *items, jsi_stream *stream) {
    uint64_t known_until_ns = JSI_MAX(stream->rank->start_ns, stream->job->from_ns);
    jsi_stream_rewind(stream, JSI_WANT(WINDOW));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        jsi_span traced = {JSI_MAX(record->window.begin_ns, known_until_ns), record->window.events_end_ns};
        if (traced.until_ns <= traced.from_ns) continue;
        put_gap(items, stream, (jsi_span){known_until_ns, traced.from_ns}, JSI_NOT_TRACED);
        if (record->window.reason == JSI_WINDOW_PARTNER)
            put_gap(items, stream, traced, "only messages with traced ranks");
        else if (record->window.lost_events)
            put_gap(items, stream, traced, "some calls were lost");
        known_until_ns = traced.until_ns;
    }
    put_gap(items, stream, (jsi_span){known_until_ns, JSI_MIN(stream->rank->end_ns, stream->job->until_ns)},
            JSI_NOT_TRACED);
}
