/* The helper's side of the edges: turns their running totals into an epoch, estimates what was not timed, and
 * decides how much to time next. */
#pragma once

#include "sampler/calls/edges.h"
#include "selector/budget.h"

typedef struct {
    uint64_t count, ticks, long_count, long_ticks, pinged;
    float short_ticks;  /* the usual length of an interval that is not long */
    float recent_pings; /* fades from epoch to epoch */
} jsi_timing_seen;

typedef struct {
    uint64_t count, bytes;
    uint64_t short_squares;
    double long_squares;
    jsi_timing_seen call, compute;
} jsi_edge_seen;

typedef struct {
    uint64_t untimed_ticks, untimed_runs, tool_ticks;
    double finished_mpi_ns, reported_mpi_ns;
    bool polling; /* in a loop that does nothing else */
    /* Of the epoch being closed. */
    double short_ns, ping, spare_ns, waiting_ns, busy_ns;
    uint64_t passes;
    bool progressed;
} jsi_thread_seen;

/* A zeroed one is ready. */
typedef struct {
    JSI_ARRAY(jsi_edge_seen) edges;
    JSI_ARRAY(jsi_thread_seen) threads; /* by number */
    JSI_ARRAY(uint16_t) active;         /* the edge behind each of the epoch's sums */
    bool progressed;                    /* some call other than a failed poll ended in the epoch */
    bool thinning;                      /* some intervals go untimed, so pings should come often */
} jsi_tally;

/* Adds the edges, the time in MPI and the wrappers' cost to an epoch that already has its span and OS metrics. */
void jsi_tally_close(jsi_tally *tally, const jsi_budget *budget, jsi_epoch *epoch);

/* Asks each thread in an untimed interval to read the clock when that ends. */
void jsi_ping_threads(jsi_tally *tally);

/* When the interval that a thread is in began, as far as is known. */
uint64_t jsi_interval_began_ns(const jsi_thread *thread, uint64_t now_ns);

void jsi_tally_free(jsi_tally *tally);
