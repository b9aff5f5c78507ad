#include "report/listing/openmp.h"

#include <inttypes.h>

void jsi_list_omp_edges(FILE *out, const jsi_epoch *epoch) {
    JSI_EACH_OMP_EDGE (edge, epoch)
        fprintf(out, "  %s site=%u thread=%u count=%" PRIu64 " work_ns=%.0f wait_ns=%.0f%s%s\n",
                jsi_omp_function(jsi_omp_kind_of(edge)), edge->site, edge->from, edge->count, edge->compute_ns,
                edge->call_ns, edge->flags & JSI_EDGE_OUTERMOST ? " outermost" : "",
                edge->flags & JSI_EDGE_LEADS ? " leads" : "");
}

void jsi_list_omp_events(FILE *out, const jsi_omp_events *batch) {
    JSI_EACH (event, batch->events)
        fprintf(out, "  construct %.7f %.7f %s site=%u thread=%u%s\n", jsi_seconds((double)event->begin_ns),
                jsi_seconds((double)event->end_ns), jsi_omp_name(event->kind), event->site, batch->thread,
                event->waiting ? " waiting" : "");
}

void jsi_list_omp_counters(FILE *out, const jsi_omp_counters *counters) {
    fprintf(out, "construct_counters %.6f %.6f %s site=%u thread=%u metered_ns=%" PRIu64,
            jsi_seconds((double)counters->begin_ns), jsi_seconds((double)counters->end_ns),
            jsi_omp_name(counters->kind), counters->site, counters->thread, counters->metered_ns);
    for (uint32_t i = 0; i < counters->counter_count; i++)
        fprintf(out, " " JSI_KEY_COUNTER "%u=%" PRIu64, i, counters->values[i]);
    fputc('\n', out);
}
