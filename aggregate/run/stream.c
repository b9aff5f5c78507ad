#include "aggregate/run/stream.h"

#include "base/text.h"

#define NAME_TYPES (JSI_WANT(ATTRIBUTE) | JSI_WANT(MODULE) | JSI_WANT(PATH) | JSI_WANT(SITE))
#define DETAIL_TYPES                                                                                                   \
    (JSI_WANT(WINDOW) | JSI_WANT(SAMPLE) | JSI_WANT(EVENTS) | JSI_WANT(EDGE_COUNTERS) | JSI_WANT(OMP_EVENTS) |         \
     JSI_WANT(DEVICE_EVENT) | JSI_WANT(LOCK_WAIT))

void jsi_stream_init(jsi_stream *stream, const jsi_job *job, unsigned thread) {
    stream->job = job;
    stream->thread = thread;
    jsi_names_init(&stream->names, job->catalog);
}

void jsi_stream_open(jsi_stream *stream, const jsi_job *job, const jsi_rank *rank, jsi_span span, bool is_shared) {
    stream->job = job;
    stream->rank = rank;
    stream->visits++;
    stream->keeps_epochs = is_shared;
    stream->has_epochs = false;
    stream->from_ns = span.from_ns;
    stream->until_ns = span.until_ns;
    stream->names_read = false;
    jsi_chunk_loader_forget(&stream->loader);
    jsi_chunk_loader_forget(&stream->names_loader);
    stream->remarked_flags = 0;
}

void jsi_stream_free(jsi_stream *stream) {
    jsi_chunk_loader_free(&stream->loader);
    jsi_chunk_loader_free(&stream->names_loader);
    jsi_reader_free(&stream->reader);
    jsi_reader_free(&stream->names_reader);
    jsi_names_free(&stream->names);
    free(stream->kept_epochs.items);
    free(stream->kept_edges.items);
}

static void start_reading(jsi_stream *stream, uint32_t wanted) {
    stream->wanted = wanted & ~NAME_TYPES;
    stream->passed = stream->next_chunk = 0;
    stream->in_detail = stream->in_chunk = stream->replays_epochs = false;
}

static void keep_epochs(jsi_stream *stream) {
    stream->kept_epochs.count = stream->kept_edges.count = 0;
    start_reading(stream, JSI_WANT(EPOCH));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        JSI_PUSH(stream->kept_epochs, *epoch);
        for (size_t i = 0; i < epoch->edges.count + epoch->omp_edge_count; i++)
            JSI_PUSH(stream->kept_edges, epoch->edges.items[i]);
    }
    stream->has_epochs = true;
    stream->last_epoch_chunk = stream->last_chunk;
}

void jsi_stream_rewind(jsi_stream *stream, uint32_t wanted) {
    bool replays = stream->keeps_epochs && wanted & JSI_WANT(EPOCH);
    if (replays && !stream->has_epochs) keep_epochs(stream);
    start_reading(stream, wanted);
    stream->replays_epochs = replays;
    stream->next_epoch = stream->next_edge = 0;
}

void jsi_stream_start_at(jsi_stream *stream, uint64_t from_ns) {
    stream->visits++;
    stream->has_epochs &= from_ns == stream->from_ns;
    stream->from_ns = from_ns;
    jsi_stream_rewind(stream, stream->wanted);
}

static void add_remark(jsi_stream *stream, jsi_warning_kind kind, const char *text, bool data_lost) {
    jsi_remark remark = {0, text ? jsi_stream_text_key(stream, text) : 0, stream->rank->rank, (uint16_t)kind,
                         data_lost};
    remark.key = jsi_hash_pair(remark.text + kind, 2 * (uint64_t)remark.rank + data_lost);
    jsi_table_add(stream->remarks, &remark, 1);
}

void jsi_stream_remark(jsi_stream *stream, jsi_warning_kind kind) { add_remark(stream, kind, NULL, false); }

static void remark_on_chunk(jsi_stream *stream, bool was_loaded) {
    add_remark(stream, was_loaded ? JSI_WARN_MALFORMED_CHUNK : JSI_WARN_DAMAGED_CHUNK, NULL, true);
}

/* ---- Names ---- */

static const jsi_source *source_of(const jsi_stream *stream) {
    return &stream->job->sources.items[stream->rank->source];
}

static const jsi_chunk_place *chunk_at(const jsi_stream *stream, uint32_t position) {
    return &source_of(stream)->chunks.items[stream->rank->index.first_chunk + position];
}

static void read_names(jsi_stream *stream) {
    jsi_reader *reader = &stream->names_reader;
    jsi_names_clear(&stream->names);
    stream->names_read = true;
    for (uint32_t i = 0; i < stream->rank->index.chunk_count; i++) {
        if (chunk_at(stream, i)->kind != JSI_CHUNK_NAMES) continue;
        bool loaded = jsi_load_chunk(&stream->names_loader, source_of(stream), chunk_at(stream, i), stream->rank->rank);
        jsi_reader_start(reader, &stream->names_loader.payload, stream->rank->rank, NAME_TYPES);
        for (const jsi_record *record; loaded && (record = jsi_reader_next(reader));)
            jsi_names_add(&stream->names, record);
        if (!loaded || reader->in.failed) remark_on_chunk(stream, loaded);
    }
}

jsi_names *jsi_stream_names(jsi_stream *stream) {
    if (!stream->names_read) read_names(stream);
    return &stream->names;
}

jsi_site jsi_stream_site(jsi_stream *stream, uint32_t site) { return jsi_names_site(jsi_stream_names(stream), site); }

const char *jsi_stream_attribute(jsi_stream *stream, const char *key) {
    const jsi_names *names = jsi_stream_names(stream);
    const jsi_named_attribute *attribute = jsi_table_find(&names->attributes, jsi_hash_text(key, 0));
    return attribute ? jsi_names_text(names, attribute->value) : NULL;
}

uint32_t jsi_stream_cpu_count(jsi_stream *stream) {
    const char *cpus = jsi_stream_attribute(stream, JSI_KEY_CPUS);
    jsi_rank_set set = {0};
    jsi_error error;
    uint32_t count = cpus && jsi_rank_set_parse(cpus, &set, &error) ? (uint32_t)jsi_rank_set_size(&set) : 0;
    jsi_rank_set_free(&set);
    return count;
}

uint64_t jsi_stream_site_key(jsi_stream *stream, uint32_t site) {
    return jsi_names_site_key(jsi_stream_names(stream), site);
}

uint64_t jsi_stream_path_key(jsi_stream *stream, uint32_t path) {
    return jsi_names_path_key(jsi_stream_names(stream), path);
}

uint64_t jsi_stream_edge_key(jsi_stream *stream, const jsi_edge_sum *edge) {
    return jsi_hash_pair(jsi_stream_site_key(stream, edge->from) + (edge->flags & JSI_EDGE_AFTER_FAILED_POLL),
                         jsi_stream_site_key(stream, edge->site));
}

uint64_t jsi_stream_text_key(jsi_stream *stream, const char *text) {
    char printable[JSI_MAX_TEXT_BYTES + 1];
    jsi_print(printable, sizeof printable, "%s", text);
    jsi_make_printable(printable);
    return jsi_names_text_key(&stream->names, printable);
}

/* ---- Time and scope ---- */

static uint64_t job_time(const jsi_rank *rank, uint64_t own_ns) {
    own_ns = JSI_MIN(own_ns, rank->index.last_ns);
    return rank->start_ns + (rank->clock_rate == 1 ? own_ns : (uint64_t)((double)own_ns * rank->clock_rate));
}

static bool place_moment(jsi_stream *stream, uint64_t *time_ns) {
    *time_ns = job_time(stream->rank, *time_ns);
    return *time_ns >= stream->from_ns && *time_ns < stream->until_ns;
}

/* Cuts a span to the scope, and returns the share that is left. */
static double place_span(jsi_stream *stream, jsi_record_type type, uint64_t *begin_ns, uint64_t *end_ns) {
    uint64_t begin = job_time(stream->rank, *begin_ns), end = job_time(stream->rank, *end_ns);
    *begin_ns = JSI_MAX(begin, stream->from_ns);
    *end_ns = JSI_MIN(end, stream->until_ns);
    if (begin >= stream->until_ns) stream->passed |= 1U << type;
    if (*begin_ns == begin && *end_ns == end) return begin < stream->until_ns;
    return *end_ns > *begin_ns ? (double)(*end_ns - *begin_ns) / (double)(end - begin) : 0;
}

static void scale(uint64_t *count, double share) { *count = (uint64_t)((double)*count * share + 0.5); }

static void cut_edge(jsi_edge_sum *edge, double share) {
    double timed_before = (double)edge->timed;
    scale(&edge->count, share);
    scale(&edge->bytes, share);
    scale(&edge->timed, share);
    edge->call_ns *= share;
    edge->compute_ns *= share;
    /* The timed passes keep their mean. */
    double timed_share = timed_before > 0 ? (double)edge->timed / timed_before : 0;
    edge->timed_ns *= timed_share;
    edge->timed_squares *= timed_share;
}

static void remark_on_thinning(jsi_stream *stream, uint32_t flags) {
    flags &= ~stream->remarked_flags;
    stream->remarked_flags |= flags;
    if (flags & JSI_EPOCH_TIMING_THINNED) jsi_stream_remark(stream, JSI_WARN_TIMING_THINNED);
    if (flags & JSI_EPOCH_DETAIL_THINNED) jsi_stream_remark(stream, JSI_WARN_DETAIL_THINNED);
}

static bool place_epoch(jsi_stream *stream, jsi_epoch *epoch) {
    double share = place_span(stream, JSI_RECORD_EPOCH, &epoch->begin_ns, &epoch->end_ns);
    if (share == 0) return false;
    if (epoch->flags & ~stream->remarked_flags) remark_on_thinning(stream, epoch->flags);
    if (share == 1) return true;
    for (int i = 0; i < JSI_METRICS; i++)
        if (jsi_metrics[i].kind == JSI_METRIC_SUM) scale(&epoch->metrics[i], share);
    JSI_EACH (edge, epoch->edges) cut_edge(edge, share);
    return true;
}

static bool place_traffic(jsi_stream *stream, jsi_traffic *traffic) {
    double share = place_span(stream, JSI_RECORD_TRAFFIC, &traffic->begin_ns, &traffic->end_ns);
    if (share == 0 || share == 1) return share == 1;
    for (int i = 0; i < JSI_SIZE_CLASSES; i++) scale(&traffic->sizes[i], share);
    JSI_EACH (peer, traffic->peers) {
        scale(&peer->messages, share);
        scale(&peer->bytes, share);
    }
    return true;
}

static bool place_window(jsi_stream *stream, jsi_window_record *window) {
    stream->window_in_span = place_span(stream, JSI_RECORD_WINDOW, &window->begin_ns, &window->end_ns) > 0;
    uint64_t events_end_ns = JSI_MAX(job_time(stream->rank, window->events_end_ns), window->begin_ns);
    window->events_end_ns = JSI_MIN(events_end_ns, window->end_ns);
    if (!stream->window_in_span) return false;
    if (window->lost_samples) jsi_stream_remark(stream, JSI_WARN_SAMPLES_DROPPED);
    if (window->lost_events) jsi_stream_remark(stream, JSI_WARN_EVENTS_DROPPED);
    return true;
}

/* A call belongs to the moment at which it ends, as in the summaries. */
static bool place_call(jsi_stream *stream, uint64_t *begin_ns, uint64_t *end_ns) {
    *begin_ns = job_time(stream->rank, *begin_ns);
    return place_moment(stream, end_ns);
}

static bool place_events(jsi_stream *stream, jsi_events *batch) {
    JSI_KEEP_IF(event, batch->events, place_call(stream, &event->begin_ns, &event->end_ns));
    return batch->events.count > 0;
}

static bool place_omp_events(jsi_stream *stream, jsi_omp_events *batch) {
    JSI_KEEP_IF(event, batch->events, place_call(stream, &event->begin_ns, &event->end_ns));
    return batch->events.count > 0;
}

static bool place_device_sums(jsi_stream *stream, jsi_device_sums *interval) {
    double share = place_span(stream, JSI_RECORD_DEVICE_SUMS, &interval->begin_ns, &interval->end_ns);
    if (share == 0 || share == 1) return share == 1;
    for (uint32_t i = 0; i < interval->device_count; i++) scale(&interval->busy_ns[i], share);
    JSI_EACH (sum, interval->sums) {
        double mean_ns = (double)sum->time_ns / (double)JSI_MAX(sum->timed, 1);
        scale(&sum->count, share);
        scale(&sum->timed, share);
        scale(&sum->bytes, share);
        sum->time_ns = (uint64_t)(mean_ns * (double)sum->timed);
    }
    return true;
}

static bool place_device_health(jsi_stream *stream, jsi_device_health *health) {
    double share = place_span(stream, JSI_RECORD_DEVICE_HEALTH, &health->begin_ns, &health->end_ns);
    scale(&health->energy_mj, share);
    return share > 0;
}

static bool place_file_use(jsi_stream *stream, jsi_file_use *use) {
    double share = place_span(stream, JSI_RECORD_FILE_USE, &use->begin_ns, &use->end_ns);
    for (size_t i = 0; share < 1 && i < JSI_FILE_SUM_WORDS; i++) scale(&jsi_file_words(&use->sums)[i], share);
    return share > 0;
}

static bool place_region_use(jsi_stream *stream, jsi_region_use *use) {
    double share = place_span(stream, JSI_RECORD_REGION_USE, &use->begin_ns, &use->end_ns);
    scale(&use->count, share);
    scale(&use->time_ns, share);
    scale(&use->main_ns, share);
    return share > 0;
}

static bool place_lock_wait(jsi_stream *stream, jsi_lock_wait *wait) {
    uint64_t begin_ns = jsi_minus_or_zero(wait->time_ns, wait->weight_ns);
    double share = place_span(stream, JSI_RECORD_LOCK_WAIT, &begin_ns, &wait->time_ns);
    scale(&wait->weight_ns, share);
    return share > 0 && stream->window_in_span;
}

static bool place_device_event(jsi_stream *stream, jsi_device_event *event) {
    event->launched_ns = job_time(stream->rank, event->launched_ns);
    return place_call(stream, &event->begin_ns, &event->end_ns);
}

/* False for a record outside the scope. */
static bool place(jsi_stream *stream, jsi_record *record) {
    switch (record->type) {
    case JSI_RECORD_EPOCH:
        if (!place_epoch(stream, &record->epoch)) return false;
        jsi_split_omp_edges(&record->epoch);
        return true;
    case JSI_RECORD_OMP_COUNTERS:
        return place_span(stream, record->type, &record->omp_counters.begin_ns, &record->omp_counters.end_ns) > 0;
    case JSI_RECORD_OMP_EVENTS: return place_omp_events(stream, &record->omp_events);
    case JSI_RECORD_TRAFFIC: return place_traffic(stream, &record->traffic);
    case JSI_RECORD_FILE_USE: return place_file_use(stream, &record->file_use);
    case JSI_RECORD_REGION_USE: return place_region_use(stream, &record->region_use);
    case JSI_RECORD_MARK: return place_moment(stream, &record->mark.time_ns);
    case JSI_RECORD_COMPETITOR: return place_moment(stream, &record->competitor.time_ns);
    case JSI_RECORD_STATE: return place_moment(stream, &record->state.time_ns);
    case JSI_RECORD_PATH_CLOCK: return place_moment(stream, &record->path_clock.time_ns);
    case JSI_RECORD_NOTE: add_remark(stream, JSI_WARN_TEXT, record->note.text, record->note.data_lost); return true;
    case JSI_RECORD_WINDOW: return place_window(stream, &record->window);
    case JSI_RECORD_SAMPLE: return place_moment(stream, &record->sample.time_ns) && stream->window_in_span;
    case JSI_RECORD_LOCK_WAIT: return place_lock_wait(stream, &record->lock_wait);
    case JSI_RECORD_EVENTS: return place_events(stream, &record->events);
    case JSI_RECORD_COMMUNICATOR: return place_moment(stream, &record->communicator.time_ns);
    case JSI_RECORD_DEVICE_HEALTH: return place_device_health(stream, &record->device_health);
    case JSI_RECORD_OPERATION: return true;
    case JSI_RECORD_DEVICE_SUMS: return place_device_sums(stream, &record->device_sums);
    case JSI_RECORD_DEVICE_EVENT: return place_device_event(stream, &record->device_event);
    case JSI_RECORD_HEAP:
        record->heap.peak_ns = job_time(stream->rank, record->heap.peak_ns);
        return place_span(stream, JSI_RECORD_HEAP, &record->heap.begin_ns, &record->heap.end_ns) > 0;
    default: return stream->window_in_span;
    }
}

/* ---- Chunks ---- */

/* Records of one type come in order, so once each wanted type has passed the span, later chunks hold nothing. */
static bool is_needed(const jsi_stream *stream, const jsi_chunk_place *chunk) {
    if (job_time(stream->rank, chunk->time_ns) < stream->from_ns) return false;
    if (stream->in_detail)
        return chunk->kind == JSI_CHUNK_DETAIL && stream->wanted & DETAIL_TYPES && !(stream->passed & JSI_WANT(WINDOW));
    uint32_t passed = stream->passed | (stream->replays_epochs ? JSI_WANT(EPOCH) : 0);
    if (stream->passed & JSI_WANT(EPOCH) || (stream->replays_epochs && stream->next_chunk > stream->last_epoch_chunk))
        passed |= ~(JSI_WANT(TRAFFIC) | JSI_WANT(OMP_COUNTERS) | JSI_WANT(HEAP) | JSI_WANT(DEVICE_SUMS) |
                    JSI_WANT(DEVICE_HEALTH) | JSI_WANT(FILE_USE) | JSI_WANT(REGION_USE));
    return (chunk->kind == JSI_CHUNK_SUMMARY || chunk->kind == JSI_CHUNK_TAIL) &&
           stream->wanted & ~DETAIL_TYPES & ~JSI_WITHOUT_EDGES & ~passed;
}

static bool start_next_chunk(jsi_stream *stream) {
    const jsi_rank *rank = stream->rank;
    while (stream->next_chunk < rank->index.chunk_count || !stream->in_detail) {
        if (stream->next_chunk == rank->index.chunk_count) {
            stream->in_detail = true;
            stream->next_chunk = 0;
        }
        const jsi_chunk_place *chunk = chunk_at(stream, stream->next_chunk++);
        if (!is_needed(stream, chunk)) continue;
        stream->last_chunk = stream->next_chunk;
        if (jsi_load_chunk(&stream->loader, source_of(stream), chunk, rank->rank)) {
            uint32_t types =
                stream->in_detail ? (stream->wanted & DETAIL_TYPES) | JSI_WANT(WINDOW) : stream->wanted & ~DETAIL_TYPES;
            if (stream->replays_epochs) types &= ~JSI_WANT(EPOCH);
            jsi_reader_start(&stream->reader, &stream->loader.payload, rank->rank, types | JSI_WANT(NOTE));
            return true;
        }
        remark_on_chunk(stream, false);
    }
    return false;
}

static const jsi_record *next_kept_epoch(jsi_stream *stream) {
    jsi_epoch *epoch = &stream->replayed.epoch;
    stream->replayed.type = JSI_RECORD_EPOCH;
    *epoch = stream->kept_epochs.items[stream->next_epoch++];
    if (stream->kept_edges.count) epoch->edges.items = stream->kept_edges.items + stream->next_edge;
    stream->next_edge += epoch->edges.count + epoch->omp_edge_count;
    return &stream->replayed;
}

const jsi_record *jsi_stream_next(jsi_stream *stream) {
    if (stream->replays_epochs && stream->next_epoch < stream->kept_epochs.count) return next_kept_epoch(stream);
    jsi_record *record = &stream->reader.record;
    while (stream->in_chunk || (stream->in_chunk = start_next_chunk(stream))) {
        while (jsi_reader_next(&stream->reader))
            if (place(stream, record) && stream->wanted >> record->type & 1) return record;
        if (stream->reader.in.failed) remark_on_chunk(stream, true);
        stream->in_chunk = false;
    }
    return NULL;
}
