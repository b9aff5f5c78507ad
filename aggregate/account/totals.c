#include "aggregate/account/totals.h"

#include <math.h>

void jsi_totals_add(jsi_totals *totals, const jsi_epoch *epoch) {
    jsi_rank_totals *rank = &totals->rank;
    uint64_t resident_bytes = JSI_MAX(rank->metrics[JSI_RESIDENT_BYTES], epoch->metrics[JSI_RESIDENT_BYTES]);
    jsi_add_epoch_parts(&rank->parts, epoch);
    rank->flags |= epoch->flags;
    rank->observed |= ~epoch->unobserved;
    rank->wall_ns += epoch->end_ns - epoch->begin_ns;
    for (int i = 0; i < JSI_METRICS; i++) rank->metrics[i] += epoch->metrics[i];
    rank->metrics[JSI_RESIDENT_BYTES] = resident_bytes;
    JSI_EACH (edge, epoch->edges) {
        if (edge->site >= totals->sites.count) {
            jsi_need(JSI_RESERVE(totals->sites, edge->site + 1));
            totals->sites.count = edge->site + 1;
        }
        jsi_site_totals *site = &totals->sites.items[edge->site];
        site->count += edge->count;
        site->bytes += edge->bytes;
        site->call_ns += edge->call_ns;
        double least_ns = edge->least_call_ns * (double)(int64_t)edge->count;
        site->least_ns += JSI_MIN(least_ns, edge->call_ns);
        *(edge->flags & JSI_EDGE_WAITING ? &site->polling_ns : &site->compute_ns) += edge->compute_ns;
    }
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
