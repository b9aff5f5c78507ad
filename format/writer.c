#include "format/writer.h"

#include "format/numbers.h"

size_t jsi_record_begin(jsi_buffer *out, jsi_record_type type) {
    jsi_put_varint(out, type);
    jsi_put_fixed(out, 0, 1);
    return out->count;
}

/* Most bodies are short, so one byte was kept for the length; a longer one moves the body up. */
void jsi_record_end(jsi_buffer *out, size_t body_start) {
    size_t size = out->count - body_start, extra = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7) extra++;
    if (out->failed || !jsi_buffer_room(out, extra + 10)) return;
    if (extra) memmove(out->items + body_start + extra, out->items + body_start, size);
    out->count = body_start - 1;
    jsi_put_varint(out, size);
    out->count += size;
}

void jsi_put_text(jsi_buffer *out, const char *text) { jsi_put_block(out, text, strnlen(text, JSI_MAX_TEXT_BYTES)); }

static void put_span(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns) {
    uint64_t begin = jsi_in_units(begin_ns, JSI_US);
    jsi_put_varint(out, begin);
    jsi_put_varint(out, jsi_minus_or_zero(jsi_in_units(end_ns, JSI_US), begin));
}

void jsi_write_attribute(jsi_buffer *out, const char *key, const char *value) {
    size_t start = jsi_record_begin(out, JSI_RECORD_ATTRIBUTE);
    jsi_put_text(out, key);
    jsi_put_text(out, value);
    jsi_record_end(out, start);
}

void jsi_write_module(jsi_buffer *out, const jsi_module *module) {
    size_t start = jsi_record_begin(out, JSI_RECORD_MODULE);
    jsi_put_varint(out, module->id);
    jsi_put_varint(out, module->is_tool);
    jsi_put_varint(out, module->load_address);
    jsi_put_text(out, module->path);
    jsi_put_text(out, module->build_id);
    jsi_record_end(out, start);
}

void jsi_write_path(jsi_buffer *out, const jsi_path *path) {
    size_t start = jsi_record_begin(out, JSI_RECORD_PATH);
    jsi_put_varint(out, path->id);
    jsi_put_varint(out, path->id - path->parent);
    jsi_put_varint(out, path->module);
    jsi_put_varint(out, path->offset);
    jsi_record_end(out, start);
}

void jsi_write_site(jsi_buffer *out, const jsi_site *site) {
    size_t start = jsi_record_begin(out, JSI_RECORD_SITE);
    jsi_put_varint(out, site->id);
    jsi_put_varint(out, site->path);
    jsi_put_varint(out, site->flags);
    jsi_put_varint(out, site->kind);
    jsi_put_text(out, site->function);
    jsi_record_end(out, start);
}

static void put_edge(jsi_buffer *out, const jsi_edge_sum *edge) {
    bool partly_timed = edge->timed < edge->count;
    jsi_put_varint(out, edge->from);
    jsi_put_signed(out, (int64_t)edge->site - edge->from);
    jsi_put_varint(out,
                   edge->flags | (edge->bytes ? JSI_EDGE_HAS_BYTES : 0) | (partly_timed ? JSI_EDGE_PARTLY_TIMED : 0));
    jsi_put_varint(out, edge->count);
    if (edge->bytes) {
        /* Most edges send the same size each time, which then repeats from epoch to epoch. */
        jsi_put_varint(out, edge->bytes / JSI_MAX(edge->count, 1));
        jsi_put_varint(out, edge->bytes % JSI_MAX(edge->count, 1));
    }
    jsi_put_fixed(out, jsi_shorten(edge->call_ns), 2);
    jsi_put_fixed(out, jsi_shorten(edge->compute_ns), 2);
    if (partly_timed) {
        jsi_put_varint(out, edge->timed);
        jsi_put_fixed(out, jsi_shorten(edge->timed_ns), 2);
    }
    if (edge->count < 2) return;
    double timed = (double)JSI_MAX(edge->timed, 1), mean = edge->timed_ns / timed;
    double variance = edge->timed_squares / timed - mean * mean;
    jsi_put_fixed(out, jsi_shorten_ratio(sqrt(JSI_MAX(variance, 0)), mean, JSI_LARGEST_DEVIATION), 1);
    jsi_put_fixed(out, jsi_shorten_ratio(edge->least_compute_ns, mean, 1), 1);
    jsi_put_fixed(out, jsi_shorten_ratio(edge->least_call_ns, edge->call_ns / (double)edge->count, 1), 1);
}

void jsi_write_epoch(jsi_buffer *out, const jsi_epoch *epoch) {
    size_t start = jsi_record_begin(out, JSI_RECORD_EPOCH);
    put_span(out, epoch->begin_ns, epoch->end_ns);
    jsi_put_varint(out, epoch->flags | JSI_EPOCH_HAS_LATE_METRICS);
    jsi_put_varint(out, epoch->unobserved);
    uint64_t values[JSI_METRICS], present = 0;
    for (unsigned i = 0; i < JSI_METRICS; i++) {
        values[i] = jsi_in_units(epoch->metrics[i], jsi_metric_unit(i));
        if (values[i]) present |= UINT64_C(1) << i;
    }
    jsi_put_varint(out, present);
    for (unsigned i = 0; i < JSI_METRICS; i++)
        if (values[i]) jsi_put_varint(out, values[i]);
    jsi_put_varint(out, epoch->edges.count);
    JSI_EACH (edge, epoch->edges) put_edge(out, edge);
    jsi_record_end(out, start);
}

void jsi_write_traffic(jsi_buffer *out, const jsi_traffic *traffic, uint32_t rank) {
    size_t start = jsi_record_begin(out, JSI_RECORD_TRAFFIC);
    put_span(out, traffic->begin_ns, traffic->end_ns);
    uint64_t present = 0;
    for (unsigned i = 0; i < JSI_SIZE_CLASSES; i++) present |= (uint64_t)(traffic->sizes[i] != 0) << i;
    jsi_put_varint(out, present);
    for (unsigned i = 0; i < JSI_SIZE_CLASSES; i++)
        if (traffic->sizes[i]) jsi_put_varint(out, traffic->sizes[i]);
    jsi_put_varint(out, traffic->peers.count);
    int64_t previous = rank;
    JSI_EACH (sum, traffic->peers) {
        jsi_put_signed(out, sum->peer - previous);
        jsi_put_varint(out, sum->messages);
        jsi_put_varint(out, sum->bytes);
        previous = sum->peer;
    }
    jsi_record_end(out, start);
}

void jsi_write_mark(jsi_buffer *out, const jsi_mark *mark) {
    size_t start = jsi_record_begin(out, JSI_RECORD_MARK);
    jsi_put_varint(out, mark->number);
    jsi_put_varint(out, mark->time_ns);
    jsi_record_end(out, start);
}

void jsi_write_competitor(jsi_buffer *out, const jsi_competitor *competitor) {
    size_t start = jsi_record_begin(out, JSI_RECORD_COMPETITOR);
    jsi_put_varint(out, jsi_in_units(competitor->time_ns, JSI_US));
    jsi_put_varint(out, competitor->pid);
    jsi_put_varint(out, competitor->in_job);
    jsi_put_text(out, competitor->name);
    jsi_record_end(out, start);
}

void jsi_write_state(jsi_buffer *out, const jsi_state *state) {
    size_t start = jsi_record_begin(out, JSI_RECORD_STATE);
    jsi_put_varint(out, jsi_in_units(state->time_ns, JSI_US));
    jsi_put_varint(out, state->ending);
    jsi_put_varint(out, state->ending_code);
    jsi_put_varint(out, (state->in_call ? 1 : 0) | (state->stopped ? 2 : 0) | (state->sleep_can_end ? 4 : 0) |
                            (state->awaits_thread ? 8 : 0) | (state->calls_go_on ? 16 : 0));
    jsi_put_varint(out, state->site);
    jsi_put_varint(out, state->path);
    jsi_put_varint(out, jsi_in_units(state->for_ns, JSI_MS));
    jsi_put_varint(out, jsi_in_units(state->idle_ns, JSI_MS));
    jsi_put_varint(out, state->world_collectives);
    jsi_put_varint(out, state->communicator);
    jsi_put_varint(out, state->member_count);
    jsi_put_varint(out, state->listed_count);
    for (uint32_t i = 0; i < state->listed_count; i++) jsi_put_signed(out, state->members[i]);
    jsi_put_varint(out, state->awaited_count);
    for (uint32_t i = 0; i < state->awaited_count; i++) {
        jsi_put_signed(out, state->awaited[i].peer);
        jsi_put_signed(out, state->awaited[i].tag);
    }
    jsi_record_end(out, start);
}

void jsi_write_note(jsi_buffer *out, const jsi_note *note) {
    size_t start = jsi_record_begin(out, JSI_RECORD_NOTE);
    jsi_put_varint(out, note->data_lost);
    jsi_put_text(out, note->text);
    jsi_record_end(out, start);
}

void jsi_write_window(jsi_buffer *out, const jsi_window_record *window) {
    size_t start = jsi_record_begin(out, JSI_RECORD_WINDOW);
    put_span(out, window->begin_ns, window->end_ns);
    jsi_put_varint(out, jsi_in_units(jsi_minus_or_zero(window->end_ns, window->events_end_ns), JSI_US));
    jsi_put_varint(out, window->number);
    jsi_put_varint(out, window->reason);
    jsi_put_varint(out, window->source);
    jsi_put_varint(out, (uint64_t)llround(jsi_clamp(window->chance * 1e9, 1, 1e9)));
    jsi_put_varint(out, window->lost_samples);
    jsi_put_varint(out, window->lost_events);
    jsi_record_end(out, start);
}

void jsi_write_sample(jsi_buffer *out, const jsi_sample *sample, uint64_t previous_ns) {
    size_t start = jsi_record_begin(out, JSI_RECORD_SAMPLE);
    jsi_put_signed(out, (int64_t)(jsi_in_units(sample->time_ns, JSI_US) - jsi_in_units(previous_ns, JSI_US)));
    jsi_put_varint(out, jsi_in_units(sample->weight_ns, JSI_US));
    jsi_put_varint(out, sample->thread);
    jsi_put_varint(out, sample->flags);
    jsi_put_varint(out, sample->path);
    if (sample->region) jsi_put_varint(out, sample->region);
    jsi_record_end(out, start);
}

void jsi_write_edge_counters(jsi_buffer *out, const jsi_edge_counters *counters) {
    size_t start = jsi_record_begin(out, JSI_RECORD_EDGE_COUNTERS);
    jsi_put_varint(out, counters->from);
    jsi_put_varint(out, counters->site);
    jsi_put_varint(out, counters->passes);
    jsi_put_varint(out, counters->compute_ns);
    jsi_put_varint(out, counters->counter_count);
    for (uint32_t i = 0; i < counters->counter_count; i++) jsi_put_varint(out, counters->values[i]);
    jsi_record_end(out, start);
}
