#include "format/reader.h"

#include "format/numbers.h"

/* Far above any real count or metric, and low enough that sums over an epoch cannot overflow. */
#define LARGEST_METRIC (UINT64_C(1) << 56)

static const char *get_text(jsi_reader *reader, jsi_cursor *in, int which) {
    jsi_cursor block = jsi_get_block(in);
    size_t size = jsi_cursor_left(&block);
    if (size > JSI_MAX_TEXT_BYTES) size = jsi_cursor_fail(in);
    if (size) memcpy(reader->texts[which], block.at, size);
    reader->texts[which][size] = '\0';
    return reader->texts[which];
}

static uint32_t get_module(jsi_cursor *in) { return (uint32_t)jsi_get_at_most(in, JSI_MAX_MODULES - 1); }
JSI_INLINE double get_short(jsi_cursor *in) { return jsi_lengthen((uint16_t)jsi_get_fixed(in, 2)); }

JSI_INLINE double get_ratio(jsi_cursor *in, double mean, double largest) {
    return jsi_lengthen_ratio((uint8_t)jsi_get_fixed(in, 1), mean, largest);
}

static void read_attribute(jsi_reader *reader, jsi_cursor *in) {
    reader->record.attribute.key = get_text(reader, in, 0);
    reader->record.attribute.value = get_text(reader, in, 1);
}

static void read_module(jsi_reader *reader, jsi_cursor *in) {
    jsi_module *module = &reader->record.module;
    module->id = get_module(in);
    module->is_tool = jsi_get_varint(in) & 1;
    module->load_address = jsi_get_varint(in);
    module->path = get_text(reader, in, 0);
    module->build_id = get_text(reader, in, 1);
}

static void read_path(jsi_reader *reader, jsi_cursor *in) {
    jsi_path *path = &reader->record.path;
    path->id = jsi_get_u32(in);
    path->parent = path->id - (uint32_t)jsi_get_at_most(in, path->id);
    path->module = get_module(in);
    path->offset = jsi_get_varint(in);
    if (path->id < JSI_FIRST_PATH || path->parent == path->id) jsi_cursor_fail(in);
}

static void read_site(jsi_reader *reader, jsi_cursor *in) {
    jsi_site *site = &reader->record.site;
    site->id = jsi_get_site(in);
    site->path = jsi_get_u32(in);
    site->flags = jsi_get_u32(in);
    uint64_t kind = jsi_get_varint(in);
    site->kind = kind < JSI_CALL_KINDS ? (jsi_call_kind)kind : JSI_CALL_OTHER;
    site->function = get_text(reader, in, 0);
}

JSI_INLINE void get_edge(jsi_cursor *in, jsi_edge_sum *edge) {
    edge->from = jsi_get_site(in);
    uint64_t site = (uint64_t)jsi_get_signed(in) + edge->from;
    edge->site = (uint32_t)(site < JSI_MAX_SITES ? site : jsi_cursor_fail(in));
    uint32_t flags = jsi_get_u32(in);
    edge->flags = flags & ~(uint32_t)(JSI_EDGE_HAS_BYTES | JSI_EDGE_PARTLY_TIMED);
    edge->timed = edge->count = jsi_get_at_most(in, LARGEST_METRIC);
    edge->bytes = 0;
    if (flags & JSI_EDGE_HAS_BYTES) {
        edge->bytes = jsi_get_varint(in) * JSI_MAX(edge->count, 1);
        edge->bytes += jsi_get_varint(in);
    }
    edge->least_call_ns = edge->call_ns = get_short(in);
    edge->timed_ns = edge->compute_ns = get_short(in);
    if (flags & JSI_EDGE_PARTLY_TIMED) {
        edge->timed = jsi_get_at_most(in, edge->count);
        edge->timed_ns = get_short(in);
    }
    double timed = (double)(int64_t)JSI_MAX(edge->timed, 1), mean = edge->timed_ns / timed, deviation = 0;
    edge->least_compute_ns = mean;
    if (edge->count >= 2) {
        deviation = get_ratio(in, mean, JSI_LARGEST_DEVIATION);
        edge->least_compute_ns = get_ratio(in, mean, 1);
        edge->least_call_ns = get_ratio(in, edge->call_ns / (double)edge->count, 1);
    }
    edge->timed_squares = timed * (mean * mean + deviation * deviation);
}

static void read_epoch(jsi_reader *reader, jsi_cursor *in) {
    jsi_epoch *epoch = &reader->record.epoch;
    jsi_get_span(in, &epoch->begin_ns, &epoch->end_ns);
    epoch->flags = jsi_get_u32(in);
    epoch->unobserved = jsi_get_varint(in) | (epoch->flags & JSI_EPOCH_HAS_LATE_METRICS ? 0 : JSI_LATE_METRIC_BITS);
    epoch->flags &= ~(uint32_t)JSI_EPOCH_HAS_LATE_METRICS;
    memset(epoch->metrics, 0, sizeof epoch->metrics);
    for (uint64_t present = jsi_get_varint(in); present; present &= present - 1) {
        unsigned metric = (unsigned)__builtin_ctzll(present);
        uint64_t value = jsi_get_at_most(in, LARGEST_METRIC >> 6);
        if (metric < JSI_METRICS) epoch->metrics[metric] = value * jsi_metric_unit(metric);
    }
    const size_t least_edge_bytes = 8;
    size_t count = reader->wanted & JSI_WITHOUT_EDGES ? 0 : jsi_get_at_most(in, jsi_cursor_left(in) / least_edge_bytes);
    epoch->edges.count = JSI_RESERVE(epoch->edges, count) ? count : jsi_cursor_fail(in);
    /* A copy stays in registers, where stores to an edge could alias the original. */
    jsi_cursor edges = *in;
    JSI_EACH (edge, epoch->edges) get_edge(&edges, edge);
    *in = edges;
}

static void read_traffic(jsi_reader *reader, jsi_cursor *in) {
    jsi_traffic *traffic = &reader->record.traffic;
    jsi_get_span(in, &traffic->begin_ns, &traffic->end_ns);
    uint64_t present = jsi_get_at_most(in, (UINT64_C(1) << JSI_SIZE_CLASSES) - 1);
    for (unsigned i = 0; i < JSI_SIZE_CLASSES; i++) traffic->sizes[i] = present >> i & 1 ? jsi_get_varint(in) : 0;
    size_t count = jsi_get_at_most(in, jsi_cursor_left(in) / 3);
    traffic->peers.count = JSI_RESERVE(traffic->peers, count) ? count : jsi_cursor_fail(in);
    int64_t previous = reader->rank;
    JSI_EACH (sum, traffic->peers) {
        previous = sum->peer = jsi_get_rank(in, previous);
        sum->messages = jsi_get_varint(in);
        sum->bytes = jsi_get_varint(in);
    }
}

static void read_mark(jsi_reader *reader, jsi_cursor *in) {
    reader->record.mark.number = jsi_get_varint(in);
    reader->record.mark.time_ns = jsi_get_time(in, 1);
}

static void read_competitor(jsi_reader *reader, jsi_cursor *in) {
    jsi_competitor *competitor = &reader->record.competitor;
    competitor->time_ns = jsi_get_time(in, JSI_US);
    competitor->pid = jsi_get_u32(in);
    competitor->in_job = jsi_get_varint(in) & 1;
    competitor->name = get_text(reader, in, 0);
}

static void read_state(jsi_reader *reader, jsi_cursor *in) {
    jsi_state *state = &reader->record.state;
    state->time_ns = jsi_get_time(in, JSI_US);
    state->ending = (jsi_ending)jsi_get_at_most(in, JSI_ENDINGS - 1);
    state->ending_code = jsi_get_u32(in);
    uint64_t flags = jsi_get_varint(in);
    state->in_call = flags & 1;
    state->stopped = flags & 2;
    state->sleep_can_end = flags & 4;
    state->awaits_thread = flags & 8;
    state->calls_go_on = flags & 16;
    state->site = jsi_get_site(in);
    state->path = jsi_get_u32(in);
    state->for_ns = jsi_get_time(in, JSI_MS);
    state->idle_ns = jsi_get_time(in, JSI_MS);
    state->world_collectives = jsi_get_varint(in);
    state->communicator = jsi_get_varint(in);
    state->member_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_RANKS);
    state->listed_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_MEMBERS);
    for (uint32_t i = 0; i < state->listed_count; i++) state->members[i] = jsi_get_rank(in, 0);
    state->awaited_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_AWAITED);
    for (uint32_t i = 0; i < state->awaited_count; i++) {
        state->awaited[i].peer = jsi_get_rank(in, 0);
        state->awaited[i].tag = (int32_t)jsi_get_signed(in);
    }
}

static void read_path_clock(jsi_reader *reader, jsi_cursor *in) { jsi_read_path_clock(in, &reader->record.path_clock); }

static void read_note(jsi_reader *reader, jsi_cursor *in) {
    reader->record.note.data_lost = jsi_get_varint(in) & 1;
    reader->record.note.text = get_text(reader, in, 0);
}

static void read_window(jsi_reader *reader, jsi_cursor *in) {
    jsi_window_record *window = &reader->record.window;
    jsi_get_span(in, &window->begin_ns, &window->end_ns);
    window->events_end_ns = jsi_minus_or_zero(window->end_ns, jsi_get_time(in, JSI_US));
    window->number = jsi_get_varint(in);
    window->reason = (jsi_window_reason)jsi_get_at_most(in, JSI_WINDOW_REASONS - 1);
    window->source = (jsi_sample_source)jsi_get_at_most(in, JSI_SOURCES - 1);
    window->chance = (double)jsi_get_at_most(in, JSI_S) / 1e9;
    window->lost_samples = jsi_get_varint(in);
    window->lost_events = jsi_get_varint(in);
    if (window->chance == 0) jsi_cursor_fail(in);
    reader->sample_ns = 0;
}

static void read_sample(jsi_reader *reader, jsi_cursor *in) {
    jsi_sample *sample = &reader->record.sample;
    sample->time_ns = reader->sample_ns += (uint64_t)jsi_get_signed(in) * JSI_US;
    sample->weight_ns = jsi_get_time(in, JSI_US);
    sample->thread = jsi_get_u32(in);
    sample->flags = jsi_get_u32(in);
    sample->path = jsi_get_u32(in);
    sample->region = jsi_cursor_left(in) ? jsi_get_u32(in) : 0;
    if (sample->time_ns > JSI_LONGEST_NS) jsi_cursor_fail(in);
}

static void read_events(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_event_batch(&reader->event_codec, in, &reader->record.events, reader->rank);
}

static void read_edge_counters(jsi_reader *reader, jsi_cursor *in) {
    jsi_edge_counters *counters = &reader->record.edge_counters;
    *counters = (jsi_edge_counters){.from = jsi_get_site(in)};
    counters->site = jsi_get_site(in);
    counters->passes = jsi_get_varint(in);
    counters->compute_ns = jsi_get_time(in, 1);
    counters->counter_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_COUNTERS);
    for (uint32_t i = 0; i < counters->counter_count; i++) counters->values[i] = jsi_get_varint(in);
}

static void read_heap(jsi_reader *reader, jsi_cursor *in) { jsi_read_heap(in, &reader->record.heap); }

static void read_omp_counters(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_omp_counters(in, &reader->record.omp_counters);
}

static void read_omp_events(jsi_reader *reader, jsi_cursor *in) { jsi_read_omp_events(in, &reader->record.omp_events); }

static void read_operation(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_operation(in, &reader->record.operation);
    reader->record.operation.name = get_text(reader, in, 0);
    reader->record.operation.device_name = get_text(reader, in, 1);
}

static void read_device_sums(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_device_sums(in, &reader->record.device_sums);
}

static void read_device_event(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_device_event(in, &reader->record.device_event);
}

static void read_file_use(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_file_use(in, &reader->record.file_use);
    reader->record.file_use.path = get_text(reader, in, 0);
    reader->record.file_use.mount = get_text(reader, in, 1);
}

static void read_region_use(jsi_reader *reader, jsi_cursor *in) { jsi_read_region_use(in, &reader->record.region_use); }

static void read_lock_wait(jsi_reader *reader, jsi_cursor *in) { jsi_read_lock_wait(in, &reader->record.lock_wait); }

static void read_communicator(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_communicator(in, &reader->record.communicator);
}

static void read_device_health(jsi_reader *reader, jsi_cursor *in) {
    jsi_read_device_health(in, &reader->record.device_health);
    reader->record.device_health.device_name = get_text(reader, in, 0);
}

static const struct {
    void (*read)(jsi_reader *, jsi_cursor *);
    bool needs_window;
} types[JSI_RECORD_TYPES] = {
    [JSI_RECORD_ATTRIBUTE] = {read_attribute, false},
    [JSI_RECORD_MODULE] = {read_module, false},
    [JSI_RECORD_PATH] = {read_path, false},
    [JSI_RECORD_SITE] = {read_site, false},
    [JSI_RECORD_EPOCH] = {read_epoch, false},
    [JSI_RECORD_TRAFFIC] = {read_traffic, false},
    [JSI_RECORD_MARK] = {read_mark, false},
    [JSI_RECORD_COMPETITOR] = {read_competitor, false},
    [JSI_RECORD_STATE] = {read_state, false},
    [JSI_RECORD_NOTE] = {read_note, false},
    [JSI_RECORD_WINDOW] = {read_window, false},
    [JSI_RECORD_SAMPLE] = {read_sample, true},
    [JSI_RECORD_LOCK_WAIT] = {read_lock_wait, true},
    [JSI_RECORD_EVENTS] = {read_events, true},
    [JSI_RECORD_EDGE_COUNTERS] = {read_edge_counters, true},
    [JSI_RECORD_OMP_COUNTERS] = {read_omp_counters, false},
    [JSI_RECORD_OMP_EVENTS] = {read_omp_events, true},
    [JSI_RECORD_OPERATION] = {read_operation, false},
    [JSI_RECORD_DEVICE_SUMS] = {read_device_sums, false},
    [JSI_RECORD_DEVICE_EVENT] = {read_device_event, true},
    [JSI_RECORD_FILE_USE] = {read_file_use, false},
    [JSI_RECORD_REGION_USE] = {read_region_use, false},
    [JSI_RECORD_COMMUNICATOR] = {read_communicator, false},
    [JSI_RECORD_DEVICE_HEALTH] = {read_device_health, false},
    [JSI_RECORD_HEAP] = {read_heap, false},
    [JSI_RECORD_PATH_CLOCK] = {read_path_clock, false},
};

void jsi_reader_start(jsi_reader *reader, const jsi_buffer *payload, uint32_t rank, uint32_t wanted) {
    reader->in = jsi_cursor_over(payload->items, payload->count);
    reader->rank = rank;
    reader->wanted = wanted;
    reader->record.window.chance = 0;
}

const jsi_record *jsi_reader_next(jsi_reader *reader) {
    while (jsi_cursor_left(&reader->in)) {
        uint64_t type = jsi_get_varint(&reader->in);
        jsi_cursor body = jsi_get_block(&reader->in);
        if (reader->in.failed || type >= JSI_RECORD_TYPES || !types[type].read) continue;
        bool wanted = reader->wanted >> type & 1;
        if (!wanted && type != JSI_RECORD_WINDOW) continue;
        types[type].read(reader, &body);
        reader->record.type = (jsi_record_type)type;
        if (body.failed || (types[type].needs_window && reader->record.window.chance == 0))
            jsi_cursor_fail(&reader->in);
        else if (wanted)
            return &reader->record;
    }
    return NULL;
}

void jsi_reader_free(jsi_reader *reader) {
    free(reader->record.epoch.edges.items);
    free(reader->record.traffic.peers.items);
    free(reader->record.events.events.items);
    free(reader->record.events.messages.items);
    free(reader->record.heap.sites.items);
    free(reader->record.omp_events.events.items);
    free(reader->record.device_sums.sums.items);
    jsi_event_codec_free(&reader->event_codec);
}
