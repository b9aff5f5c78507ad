/* Adds up one rank's epochs: the sums that most analyses start from. For use inside a map. */
#pragma once

#include "aggregate/account/parts.h"
#include "aggregate/run/stream.h"

/* A page fault takes at most this long, even one of a huge page in a virtual machine. */
#define JSI_HUGE_FAULT_NS 200e3

typedef struct {
    uint32_t rank;
    uint32_t flags;    /* of any epoch */
    uint64_t observed; /* a bit for each metric that some epoch has */
    uint64_t wall_ns;  /* the time that epochs cover */
    uint64_t metrics[JSI_METRICS];
    jsi_time_parts parts;
    double faulting_ns; /* at most: the time in the kernel, as far as each epoch's page faults can account for it */
    bool is_off_main;   /* only other threads enter the region of --region */
    double waiting_ns;  /* in calls, beyond the quickest of each edge and epoch */
    /* Where it ran, in the account. What was not recorded is 0. */
    uint64_t cpus; /* the key of a text */
    uint32_t threads, host_cpus, quota_millicpus;
} jsi_rank_totals;

typedef struct {
    uint64_t count, bytes;
    double call_ns;    /* in the calls */
    double polling_ns; /* between the polls of a loop that led here, which is waiting too */
    double compute_ns; /* before the calls */
    double least_ns;   /* what the calls would take if each were as quick as the quickest of its edge and epoch */
} jsi_site_totals;

/* A zeroed one is empty. The caller frees `sites.items`. */
typedef struct {
    jsi_rank_totals rank;
    JSI_ARRAY(jsi_site_totals) sites; /* by id */
    double open_ns;                   /* in MPI since the last call that ended */
} jsi_totals;

void jsi_totals_add(jsi_totals *totals, const jsi_epoch *epoch);

/* Of all the rank's epochs in scope. Starts the stream over. */
jsi_totals jsi_read_totals(jsi_stream *stream);

/* After the last epoch: adds the call that had not returned by then, if there is one. Starts the stream over. */
void jsi_totals_add_open_call(jsi_totals *totals, jsi_stream *stream);

/* These are NAN where the metric was never observed. */
double jsi_total(const jsi_rank_totals *totals, jsi_metric metric);
double jsi_total_mpi_ns(const jsi_rank_totals *totals);
double jsi_total_compute_ns(const jsi_rank_totals *totals); /* all time outside MPI */

static inline double jsi_site_time_ns(const jsi_site_totals *site) { return site->call_ns + site->polling_ns; }
static inline bool jsi_site_was_used(const jsi_site_totals *site) { return site->count || site->call_ns > 0; }
void jsi_site_totals_add(jsi_site_totals *into, const jsi_site_totals *more);
