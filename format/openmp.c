#include "format/openmp.h"

#include "format/numbers.h"
#include "format/writer.h"

const char *jsi_omp_function(jsi_omp_kind kind) {
    static const char *const functions[JSI_OMP_KINDS + 1] = {
        "omp parallel",    "omp loop",     "omp sections", "omp single",    "omp workshare",
        "omp masked",      "omp taskloop", "omp task",     "omp critical",  "omp lock",
        "omp ordered",     "omp atomic",   "omp taskwait", "omp taskgroup", "omp barrier",
        "omp end_barrier", "omp join",     "omp clocks",   "omp probe",     "omp unknown"};
    return functions[kind];
}

void jsi_write_omp_events(jsi_buffer *out, const jsi_omp_events *batch) {
    size_t start = jsi_record_begin(out, JSI_RECORD_OMP_EVENTS);
    jsi_put_varint(out, batch->thread);
    jsi_put_varint(out, batch->events.count);
    uint64_t previous = 0;
    JSI_EACH (event, batch->events) {
        uint64_t end = JSI_MAX(jsi_in_units(event->end_ns, JSI_EVENT_UNIT_NS), previous);
        jsi_put_varint(out, event->site);
        jsi_put_varint(out, 2 * (uint64_t)event->kind + event->waiting);
        jsi_put_varint(out, end - previous);
        jsi_put_varint(out, jsi_minus_or_zero(end, jsi_in_units(event->begin_ns, JSI_EVENT_UNIT_NS)));
        previous = end;
    }
    jsi_record_end(out, start);
}

static jsi_omp_kind known_kind(uint64_t kind) { return (jsi_omp_kind)JSI_MIN(kind, JSI_OMP_KINDS); }

void jsi_read_omp_events(jsi_cursor *in, jsi_omp_events *batch) {
    const size_t least_event_bytes = 4;
    uint64_t end_ns = 0;
    batch->thread = (uint32_t)jsi_get_at_most(in, JSI_MAX_OMP_THREADS - 1);
    size_t count = jsi_get_at_most(in, jsi_cursor_left(in) / least_event_bytes);
    batch->events.count = JSI_RESERVE(batch->events, count) ? count : jsi_cursor_fail(in);
    JSI_EACH (event, batch->events) {
        event->site = jsi_get_site(in);
        uint64_t kind = jsi_get_varint(in);
        event->kind = known_kind(kind / 2);
        event->waiting = kind % 2;
        event->end_ns = end_ns += jsi_get_time(in, JSI_EVENT_UNIT_NS);
        event->begin_ns = jsi_minus_or_zero(end_ns, jsi_get_time(in, JSI_EVENT_UNIT_NS));
        if (end_ns > JSI_LONGEST_NS) jsi_cursor_fail(in);
    }
}

void jsi_write_omp_counters(jsi_buffer *out, const jsi_omp_counters *counters) {
    size_t start = jsi_record_begin(out, JSI_RECORD_OMP_COUNTERS);
    jsi_put_varint(out, counters->begin_ns / JSI_US);
    jsi_put_varint(out, counters->end_ns / JSI_US - counters->begin_ns / JSI_US);
    jsi_put_varint(out, counters->thread);
    jsi_put_varint(out, counters->site);
    jsi_put_varint(out, counters->kind);
    jsi_put_varint(out, counters->metered_ns);
    jsi_put_varint(out, counters->counter_count);
    for (uint32_t i = 0; i < counters->counter_count; i++) jsi_put_varint(out, counters->values[i]);
    jsi_record_end(out, start);
}

void jsi_read_omp_counters(jsi_cursor *in, jsi_omp_counters *counters) {
    *counters = (jsi_omp_counters){0};
    jsi_get_span(in, &counters->begin_ns, &counters->end_ns);
    counters->thread = (uint32_t)jsi_get_at_most(in, JSI_MAX_OMP_THREADS - 1);
    counters->site = jsi_get_site(in);
    counters->kind = known_kind(jsi_get_varint(in));
    counters->metered_ns = jsi_get_time(in, 1);
    counters->counter_count = (uint32_t)jsi_get_at_most(in, JSI_MAX_COUNTERS);
    for (uint32_t i = 0; i < counters->counter_count; i++) counters->values[i] = jsi_get_varint(in);
}

void jsi_split_omp_edges(jsi_epoch *epoch) {
    size_t calls = 0;
    epoch->omp_edge_count = 0;
    if (!(epoch->flags & JSI_EPOCH_OPENMP)) return;
    JSI_EACH (edge, epoch->edges) {
        if (edge->flags & JSI_EDGE_OPENMP) continue;
        jsi_edge_sum call = *edge;
        *edge = epoch->edges.items[calls];
        epoch->edges.items[calls++] = call;
    }
    epoch->omp_edge_count = epoch->edges.count - calls;
    epoch->edges.count = calls;
}
