#include "format/epochs.h"

static void add_edge(jsi_edge_sum *into, const jsi_edge_sum *edge) {
    if (edge->timed && (!into->timed || edge->least_compute_ns < into->least_compute_ns))
        into->least_compute_ns = edge->least_compute_ns;
    into->least_call_ns = JSI_MIN(into->least_call_ns, edge->least_call_ns);
    into->count += edge->count;
    into->bytes += edge->bytes;
    into->call_ns += edge->call_ns;
    into->compute_ns += edge->compute_ns;
    into->timed += edge->timed;
    into->timed_ns += edge->timed_ns;
    into->timed_squares += edge->timed_squares;
}

bool jsi_epoch_sum_add(jsi_epoch_sum *sum, const jsi_epoch *later) {
    jsi_epoch *into = &sum->epoch;
    bool merges = !jsi_epoch_sum_is_empty(sum);
    /* An epoch is as long as the time that it measured, so a gap moves its beginning. */
    into->begin_ns = later->begin_ns - (into->end_ns - into->begin_ns);
    into->end_ns = later->end_ns;
    into->flags |= later->flags;
    if (merges) into->flags &= ~(uint32_t)JSI_EPOCH_HALTED;
    into->unobserved |= later->unobserved;
    for (unsigned i = 0; i < JSI_METRICS; i++) {
        if (jsi_metrics[i].kind == JSI_METRIC_PEAK)
            into->metrics[i] = JSI_MAX(into->metrics[i], later->metrics[i]);
        else
            into->metrics[i] += later->metrics[i];
    }
    JSI_EACH (edge, later->edges) {
        uint64_t key = jsi_edge_id(edge) | (uint64_t)(edge->flags & JSI_EDGE_WAITING) << 60;
        uint64_t position = jsi_map_get(&sum->positions, key);
        if (position)
            add_edge(&into->edges.items[position - 1], edge);
        else if (!JSI_TRY_PUSH(into->edges, *edge) || !jsi_map_put(&sum->positions, key, into->edges.count))
            return false;
    }
    return true;
}

void jsi_epoch_sum_clear(jsi_epoch_sum *sum) {
    sum->epoch = (jsi_epoch){.edges = sum->epoch.edges};
    sum->epoch.edges.count = 0;
    jsi_map_clear(&sum->positions);
}

void jsi_epoch_sum_free(jsi_epoch_sum *sum) {
    free(sum->epoch.edges.items);
    jsi_map_free(&sum->positions);
    *sum = (jsi_epoch_sum){0};
}

bool jsi_epoch_of_main_thread(const jsi_epoch *epoch, jsi_edge_sum *step, jsi_epoch *view) {
    if (!epoch->metrics[JSI_WORK_STEPS]) return false;
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns), count = (double)epoch->metrics[JSI_WORK_STEPS];
    double awake_ns = JSI_MIN((double)(epoch->metrics[JSI_MAIN_CPU_NS] + epoch->metrics[JSI_RUN_DELAY_NS]), length_ns);
    *step = (jsi_edge_sum){.count = epoch->metrics[JSI_WORK_STEPS],
                           .timed = epoch->metrics[JSI_WORK_STEPS],
                           .compute_ns = awake_ns,
                           .timed_ns = awake_ns,
                           .timed_squares = awake_ns * awake_ns / count,
                           .least_compute_ns = awake_ns / count,
                           .call_ns = length_ns - awake_ns,
                           .least_call_ns = (length_ns - awake_ns) / count};
    *view = *epoch;
    view->metrics[JSI_MPI_NS] = view->metrics[JSI_MPI_ASLEEP_NS] = (uint64_t)step->call_ns;
    view->edges.items = step;
    view->edges.count = view->edges.capacity = 1;
    view->omp_edge_count = 0;
    return true;
}
