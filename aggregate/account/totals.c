#include "aggregate/account/totals.h"

#include <math.h>

static jsi_site_totals *site_at(jsi_totals *totals, uint32_t id) {
    if (id >= totals->sites.count) {
        jsi_need(JSI_RESERVE(totals->sites, id + 1));
        totals->sites.count = id + 1;
    }
    return &totals->sites.items[id];
}

void jsi_totals_add(jsi_totals *totals, const jsi_epoch *epoch) {
    jsi_rank_totals *rank = &totals->rank;
    uint64_t resident_bytes = JSI_MAX(rank->metrics[JSI_RESIDENT_BYTES], epoch->metrics[JSI_RESIDENT_BYTES]);
    jsi_add_epoch_parts(&rank->parts, epoch);
    rank->flags |= epoch->flags;
    rank->observed |= ~epoch->unobserved;
    rank->wall_ns += epoch->end_ns - epoch->begin_ns;
    for (int i = 0; i < JSI_METRICS; i++) rank->metrics[i] += epoch->metrics[i];
    rank->metrics[JSI_RESIDENT_BYTES] = resident_bytes;
    rank->faulting_ns +=
        JSI_MIN((double)epoch->metrics[JSI_SYSTEM_NS], (double)epoch->metrics[JSI_MINOR_FAULTS] * JSI_HUGE_FAULT_NS);
    totals->open_ns = (epoch->edges.count ? 0 : JSI_MAX(totals->open_ns, 0)) + (double)epoch->metrics[JSI_MPI_NS];
    JSI_EACH (edge, epoch->edges) {
        jsi_site_totals *site = site_at(totals, edge->site);
        totals->open_ns -= edge->call_ns + (edge->flags & JSI_EDGE_WAITING ? edge->compute_ns : 0);
        site->count += edge->count;
        site->bytes += edge->bytes;
        site->call_ns += edge->call_ns;
        double least_ns = edge->least_call_ns * (double)(int64_t)edge->count;
        rank->waiting_ns += JSI_MAX(edge->call_ns - least_ns, 0);
        site->least_ns += JSI_MIN(least_ns, edge->call_ns);
        *(edge->flags & JSI_EDGE_WAITING ? &site->polling_ns : &site->compute_ns) += edge->compute_ns;
    }
}

jsi_totals jsi_read_totals(jsi_stream *stream) {
    jsi_totals totals = {.rank.rank = stream->rank->rank};
    jsi_stream_rewind(stream, JSI_WANT(EPOCH));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) jsi_totals_add(&totals, &record->epoch);
    return totals;
}

void jsi_totals_add_open_call(jsi_totals *totals, jsi_stream *stream) {
    if (totals->open_ns < JSI_EPOCH_NS) return;
    uint32_t site = 0;
    jsi_stream_rewind(stream, JSI_WANT(STATE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        site = record->state.in_call ? record->state.site : 0;
    if (site) site_at(totals, site)->call_ns += totals->open_ns;
}

double jsi_total(const jsi_rank_totals *totals, jsi_metric metric) {
    return totals->observed >> metric & 1 ? (double)totals->metrics[metric] : NAN;
}

/* An estimate from thinned timing can exceed the time that there was. */
double jsi_total_mpi_ns(const jsi_rank_totals *totals) {
    double mpi_ns = jsi_total(totals, JSI_MPI_NS);
    return mpi_ns > (double)totals->wall_ns ? (double)totals->wall_ns : mpi_ns;
}

double jsi_total_compute_ns(const jsi_rank_totals *totals) {
    return (double)totals->wall_ns - jsi_total_mpi_ns(totals);
}

void jsi_site_totals_add(jsi_site_totals *into, const jsi_site_totals *more) {
    into->count += more->count;
    into->bytes += more->bytes;
    into->call_ns += more->call_ns;
    into->polling_ns += more->polling_ns;
    into->compute_ns += more->compute_ns;
    into->least_ns += more->least_ns;
}
