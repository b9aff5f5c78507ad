#include "aggregate/trace/calls.h"

void jsi_calls_open(jsi_calls *calls, jsi_stream *stream) {
    *calls = (jsi_calls){.stream = stream, .threads = JSI_KEYED(jsi_calling_thread, jsi_keep_first)};
    jsi_stream_rewind(stream, JSI_WANT(EPOCH) | JSI_WANT(WINDOW) | JSI_WANT(EVENTS));
}

void jsi_calls_close(jsi_calls *calls) {
    free(calls->sites.items);
    jsi_table_free(&calls->threads);
}

static jsi_call_site *site_of(jsi_calls *calls, uint32_t id) {
    jsi_need(JSI_RESERVE(calls->sites, id + 1));
    jsi_call_site *site = &calls->sites.items[id];
    if (site->key) return site;
    jsi_site named = jsi_stream_site(calls->stream, id);
    site->key = jsi_stream_site_key(calls->stream, id);
    site->kind = named.kind;
    site->nonblocking = named.flags & JSI_SITE_NONBLOCKING;
    site->has_messages = !(named.flags & JSI_SITE_UNSIZED);
    site->single = named.kind == JSI_CALL_SEND || named.kind == JSI_CALL_RECEIVE || named.kind == JSI_CALL_PROBE ||
                   strcmp(named.function, "MPI_Wait") == 0;
    site->takes_message = strcasestr(named.function, "mprobe") != NULL;
    return site;
}

static void note_polling(jsi_calls *calls, const jsi_epoch *epoch) {
    JSI_EACH (edge, epoch->edges)
        if (edge->flags & JSI_EDGE_AFTER_FAILED_POLL)
            site_of(calls, edge->site)->polling_ns +=
                edge->flags & JSI_EDGE_WAITING ? edge->compute_ns : -edge->compute_ns;
}

static void note_window(jsi_calls *calls, const jsi_window_record *window) {
    if (window->begin_ns > calls->traced_until_ns) {
        calls->untraced_ns += window->begin_ns - calls->traced_until_ns;
        JSI_EACH_ROW (jsi_calling_thread, thread, calls->threads) thread->polling = false;
    }
    calls->traced_until_ns = JSI_MAX(calls->traced_until_ns, window->events_end_ns);
}

static bool next_batch(jsi_calls *calls) {
    for (const jsi_record *record; (record = jsi_stream_next(calls->stream));) {
        if (record->type == JSI_RECORD_EPOCH) note_polling(calls, &record->epoch);
        if (record->type == JSI_RECORD_WINDOW) note_window(calls, &record->window);
        if (record->type != JSI_RECORD_EVENTS) continue;
        calls->batch = record;
        calls->next_event = 0;
        calls->thread = jsi_table_row(&calls->threads, record->events.thread);
        return true;
    }
    calls->batch = NULL;
    return false;
}

bool jsi_calls_next(jsi_calls *calls) {
    if ((!calls->batch || calls->next_event == calls->batch->events.events.count) && !next_batch(calls)) return false;
    const jsi_events *batch = &calls->batch->events;
    const jsi_event *event = &batch->events.items[calls->next_event++];
    const jsi_call_site *site = calls->site = site_of(calls, event->site);
    jsi_calling_thread *thread = calls->thread;
    bool ends_loop = thread->polling && site->kind == JSI_CALL_POLL && site->polling_ns >= 0;
    uint64_t earliest_ns = JSI_MAX(thread->end_ns, calls->stream->from_ns);
    uint64_t begin_ns = ends_loop ? earliest_ns : JSI_MAX(event->begin_ns, earliest_ns);
    calls->call = (jsi_traced_call){
        .begin_ns = begin_ns,
        .end_ns = JSI_MAX(event->end_ns, begin_ns),
        .site = site->key,
        .useful_ns = jsi_minus_or_zero(begin_ns, calls->untraced_ns + calls->most_mpi_ns),
        .rank = calls->stream->rank->rank,
        .thread = batch->thread,
        .number = thread->number,
        .kind = (uint8_t)site->kind,
        .nonblocking = site->nonblocking,
        .whole = site->has_messages && (calls->batch->window.reason != JSI_WINDOW_PARTNER || site->single ||
                                        (calls->stream->job->rank_count == 2 && site->kind != JSI_CALL_POLL)),
        .failed_poll = event->failed_poll,
    };
    thread->number += 1 + event->message_count;
    thread->end_ns = calls->call.end_ns;
    thread->mpi_ns += calls->call.end_ns - begin_ns;
    thread->polling = event->failed_poll;
    /* As in the summaries, a rank's time in MPI is that of the thread with the most. */
    calls->most_mpi_ns = JSI_MAX(calls->most_mpi_ns, thread->mpi_ns);
    calls->message_count = event->message_count;
    calls->messages = event->message_count ? batch->messages.items + event->first_message : NULL;
    return true;
}
