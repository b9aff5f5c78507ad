/* The diagnosis' input: the summaries of one rank, or of one of its OpenMP threads, held in memory. */
#pragma once

#include "aggregate/account/totals.h"
#include "aggregate/diagnosis/thresholds.h"
#include "aggregate/run/stream.h"

#include <math.h>

#define JSI_NO_PASSES UINT32_MAX
#define JSI_PAGE_BYTES 4096.0

/* In place of a thread's number. */
enum { JSI_WHOLE_RANK = -1 };

/* The passes over one edge that ended in one interval. */
typedef struct {
    uint32_t edge, interval;
    uint32_t next; /* of the same edge, or JSI_NO_PASSES */
    double interval_ns;
    double count, timed;
    double compute_ns, spread; /* the sum of squared distances from the mean */
    double call_ns;            /* with the polling loops that led to the call */
    double least_call_ns;
} jsi_passes;

/* Messages of different sizes go with different work, so an edge of the program is split by their size. */
typedef struct {
    uint64_t key, unsplit_key; /* the same on all ranks */
    uint64_t from_site, site;  /* keys; the first is 0 at the thread's start */
    uint32_t first, last;      /* passes */
    jsi_call_kind kind;
    double count, compute_ns, time_ns;
    double present_ns; /* the length of the intervals in which it was passed */
} jsi_history_edge;

/* An epoch, or several that were merged. What was not observed is 0. */
typedef struct {
    double begin_ns, end_ns;

    /* These add up. */
    double mpi_ns, cpu_ns, delay_ns, steal_ns, asleep_ns, io_ns, device_ns; /* the main thread's */
    double throttled_ns, interrupt_ns;                                      /* parts of the delay and of the steal */
    double polling_ns, small_call_ns;                                       /* parts of mpi_ns */
    double system_ns, helper_ns;                                            /* in the kernel; on the other threads */
    double recorder_ns;                                                     /* what recording cost the rank at most */
    double faults, major_faults, sleeps, io_bytes, grown_bytes;
    double calls, sent_bytes;
    double unmatched;    /* sends less receives; NAN where persistent requests hide them */
    double instructions; /* outside calls */
    double probes, samples;

    double probe_ns;        /* the mean */
    double steady_probe_ns; /* with those of the intervals around, where its own are too few */
    double nearby_probe_ns; /* the larger of its own mean and that of the intervals around */
    uint32_t first_passes, end_passes;
    bool collective; /* a collective call, or MPI_Finalize, ended in it */
    bool halted;     /* its sleep was that of the whole process, recorder and all */
} jsi_interval;

typedef struct {
    double time_ns;
    uint32_t pid;
    uint32_t looks; /* at which it was there, in the result of jsi_main_competitor */
    bool in_job;
    char name[32];
} jsi_sighting;

/* A zeroed one is ready, and can be used for one rank after another. */
typedef struct {
    uint32_t rank;
    int32_t thread;
    uint64_t role;     /* the same for ranks whose commonest edge is the same. Unlike times, a slow rank keeps that */
    uint64_t observed; /* a bit for each metric that some epoch has */
    bool counts_instructions;
    JSI_ARRAY(jsi_interval) intervals; /* in order, and none overlap */
    JSI_ARRAY(jsi_passes) passes;
    JSI_ARRAY(jsi_history_edge) edges;
    JSI_ARRAY(jsi_sighting) competitors;
    jsi_map edge_positions;
} jsi_history;

/* Starts the stream over. A thread has its barriers for calls. */
void jsi_read_history(jsi_stream *stream, int32_t thread, jsi_history *history);
void jsi_history_free(jsi_history *history);

/* One more than the highest number of an OpenMP thread of the rank that reached a barrier. Uses up the stream. */
int32_t jsi_thread_limit(jsi_stream *stream);

static inline double jsi_interval_ns(const jsi_interval *interval) { return interval->end_ns - interval->begin_ns; }
static inline double jsi_outside_ns(const jsi_interval *interval) {
    return jsi_interval_ns(interval) - interval->mpi_ns;
}
static inline double jsi_off_core_ns(const jsi_interval *interval) { return interval->delay_ns + interval->steal_ns; }
static inline double jsi_halted_ns(const jsi_interval *interval) {
    return interval->halted ? JSI_MAX(interval->asleep_ns, 0) : 0;
}
static inline double jsi_bytes_per_call(const jsi_interval *interval) {
    return interval->calls > 0 ? interval->sent_bytes / interval->calls : 0;
}

/* The kernel's time, as far as page faults can account for it. */
static inline double jsi_paging_ns(const jsi_interval *interval) {
    return jsi_clamp(interval->system_ns - interval->io_ns, 0, interval->faults * JSI_HUGE_FAULT_NS);
}

static inline bool jsi_ends_together(jsi_call_kind kind) {
    return jsi_is_collective(kind) || kind == JSI_CALL_FINALIZE;
}

/* Whether its time is the latency of a message. */
static inline bool jsi_is_small_call(jsi_call_kind kind, double bytes, double quickest_ns) {
    return kind >= JSI_CALL_SEND && kind <= JSI_CALL_WINDOW_SYNC && kind != JSI_CALL_POLL &&
           bytes < JSI_SMALL_MESSAGE_BYTES && quickest_ns < JSI_SMALL_CALL_NS;
}

double jsi_history_ns(const jsi_history *history);

/* Extends `sum`, which may be zeroed, by a later interval. */
void jsi_interval_add(jsi_interval *sum, const jsi_interval *later);

/* A segment runs from interval `first` to the next in which a pass ends, so its metrics go with that interval's passes.
 * Adds it up, and returns the interval after it. */
size_t jsi_history_segment(const jsi_history *history, size_t first, jsi_interval *sum);

/* The competitor seen most often in a span, counting the job's own processes as one. Its pid is 0 where none was. */
jsi_sighting jsi_main_competitor(const jsi_history *history, double begin_ns, double end_ns);
