#include "aggregate/timeline/openmp_tracks.h"

#include "aggregate/openmp/constructs.h"
#include "base/text.h"

enum { REMEMBERED_SPANS = 32 };

/* The latest spans of a thread that no later one holds, in order. */
typedef struct {
    uint64_t key; /* the thread */
    jsi_span spans[REMEMBERED_SPANS];
    uint32_t end, count;
} recent_spans;

typedef struct {
    uint64_t key; /* a construct's */
    uint64_t path;
} construct_path;

/* Spans have to nest, but locks may be released in any order, and a task suspended inside a construct. A span that
 * begins inside one that has ended is shown from that one's end. */
static jsi_span nested(recent_spans *recent, const jsi_omp_event *event) {
    jsi_span span = {event->begin_ns, event->end_ns};
    for (; recent->count; recent->count--, recent->end--) {
        const jsi_span *last = &recent->spans[(recent->end - 1) % REMEMBERED_SPANS];
        if (last->from_ns >= span.from_ns) continue;
        span.from_ns = JSI_MIN(JSI_MAX(span.from_ns, last->until_ns), span.until_ns);
        break;
    }
    recent->spans[recent->end++ % REMEMBERED_SPANS] = span;
    recent->count = JSI_MIN(recent->count + 1, REMEMBERED_SPANS);
    return span;
}

/* One path stands for all ways to a construct, so that a graph has one node for it. */
static uint64_t path_of(jsi_stream *stream, jsi_table *known, jsi_table *paths, const jsi_omp_event *event) {
    construct_path *row = jsi_table_row(paths, jsi_construct_at(stream, known, event->site, event->kind).key);
    if (!row->path) row->path = jsi_stream_path_key(stream, jsi_stream_site(stream, event->site).path);
    return row->path;
}

void jsi_put_constructs(jsi_sorter *items, jsi_stream *stream) {
    if (!jsi_has_openmp(stream->job)) return;
    jsi_table known = jsi_construct_cache(), paths = JSI_KEYED(construct_path, jsi_keep_first);
    jsi_table threads = JSI_KEYED(recent_spans, jsi_keep_first);
    jsi_stream_rewind(stream, JSI_WANT(OMP_EVENTS));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        jsi_track_name track = {JSI_TRACK_THREAD, "OpenMP thread", record->omp_events.thread};
        recent_spans *recent = jsi_table_row(&threads, track.number);
        JSI_EACH (event, record->omp_events.events) {
            char name[32];
            jsi_print(name, sizeof name, "%s%s", jsi_omp_function(event->kind),
                      event->waiting && !jsi_omp_is_wait(event->kind) ? " wait" : "");
            jsi_put_span(items, stream, track, nested(recent, event), name, path_of(stream, &known, &paths, event));
        }
    }
    jsi_table_free(&known);
    jsi_table_free(&paths);
    jsi_table_free(&threads);
}
