#include "aggregate/openmp/records.h"

static uint64_t figure_of(double ns) { return (uint64_t)JSI_MIN(ns, (double)JSI_LONGEST_NS); }

static void view_thread(uint32_t thread, jsi_epoch *epoch) {
    const uint32_t clocks = 1U << JSI_MAIN_CPU_NS | 1U << JSI_RUN_DELAY_NS;
    const jsi_epoch all = *epoch;
    double work_ns = 0;
    *epoch = (jsi_epoch){all.begin_ns, all.end_ns, all.flags, .edges = all.edges};
    epoch->unobserved = ~(1U << JSI_MPI_NS | 1U << JSI_PROBES | 1U << JSI_PROBE_NS);
    epoch->edges.count = 0;
    JSI_EACH_OMP_EDGE (edge, &all) {
        jsi_omp_kind kind = jsi_omp_kind_of(edge);
        if (edge->from != thread) continue;
        if (edge->flags & JSI_EDGE_OUTERMOST) work_ns += edge->compute_ns;
        if (kind == JSI_OMP_CLOCKS) {
            epoch->unobserved &= ~clocks;
            epoch->metrics[JSI_MAIN_CPU_NS] = figure_of(edge->compute_ns);
            epoch->metrics[JSI_RUN_DELAY_NS] = figure_of(edge->call_ns);
        } else if (kind == JSI_OMP_PROBE) {
            epoch->metrics[JSI_PROBES] = edge->count;
            epoch->metrics[JSI_PROBE_NS] = figure_of(edge->compute_ns);
        } else if (jsi_omp_is_step(kind)) {
            jsi_edge_sum step = *edge;
            step.from = step.flags = 0;
            epoch->edges.items[epoch->edges.count++] = step;
        }
    }
    epoch->metrics[JSI_MPI_NS] = jsi_minus_or_zero(all.end_ns - all.begin_ns, figure_of(work_ns));
}

void jsi_omp_sort_edges(const jsi_stream *stream, jsi_epoch *epoch) {
    size_t calls = 0;
    epoch->omp_edge_count = 0;
    if (epoch->flags & JSI_EPOCH_OPENMP) {
        JSI_EACH (edge, epoch->edges) {
            if (edge->flags & JSI_EDGE_OPENMP) continue;
            jsi_edge_sum call = *edge;
            *edge = epoch->edges.items[calls];
            epoch->edges.items[calls++] = call;
        }
        epoch->omp_edge_count = epoch->edges.count - calls;
        epoch->edges.count = calls;
    }
    if (stream->omp_view) view_thread(stream->omp_view - 1, epoch);
}

void jsi_omp_view(jsi_stream *stream, uint32_t view, uint32_t wanted) {
    stream->omp_view = view;
    jsi_stream_rewind(stream, wanted);
}

uint32_t jsi_omp_thread_limit(jsi_stream *stream) {
    uint32_t limit = 0;
    jsi_omp_view(stream, 0, JSI_WANT(EPOCH));
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        JSI_EACH_OMP_EDGE (edge, &record->epoch)
            if (jsi_omp_is_step(jsi_omp_kind_of(edge)) && edge->from < JSI_MAX_OMP_THREADS)
                limit = JSI_MAX(limit, edge->from + 1);
    return limit;
}
