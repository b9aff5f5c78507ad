/* One rank's summaries, held in memory in the form that the diagnosis works on. */
#pragma once

#include "aggregate/run/stream.h"

#define JSI_NO_PASSES UINT32_MAX

/* The calm level is that of the quickest eighth of the run, so that a fault may last for the other seven. */
#define JSI_CALM_QUANTILE 0.125

/* The passes over one edge that ended in one stretch. */
typedef struct {
    uint32_t edge, stretch;
    uint32_t next; /* of the same edge, or JSI_NO_PASSES */
    double stretch_ns;
    double count, timed;
    double compute_ns, spread; /* the sum of squared distances from the mean */
    double call_ns;            /* with the polling loops that led to the call */
    double least_call_ns;
} jsi_passes;

/* Messages of different sizes go with different work, so an edge of the program is split by their size. */
typedef struct {
    uint64_t key; /* the same on all ranks */
    uint32_t from, site;
    uint32_t first, last; /* passes */
    double count, compute_ns, time_ns;
    double present_ns; /* the length of the stretches in which it was passed */
    bool collective, file_call;
} jsi_history_edge;

/* An epoch, or several that were merged. What was not observed is 0. */
typedef struct {
    double begin_ns, end_ns;
    double mpi_ns, cpu_ns, delay_ns, steal_ns, asleep_ns; /* the main thread's */
    double polling_ns;                                    /* the part of mpi_ns in loops of failed polls */
    double system_ns, helper_ns;                          /* in the kernel; on the other threads */
    double recorder_ns;                                   /* what recording cost the rank at most */
    double faults, major_faults, sleeps, io_bytes, grown_bytes;
    double instructions;     /* outside calls */
    double probes, probe_ns; /* how many, and their mean */
    double steady_probe_ns;  /* with those of the stretches around, where its own are too few */
    double nearby_probe_ns;  /* the larger of its own mean and that of the stretches around */
    double bytes_per_call, samples;
    uint32_t first_passes, end_passes;
    bool collective; /* a collective call, or MPI_Finalize, ended in it */
    bool halted;     /* its sleep was that of the whole process, recorder and all */
} jsi_stretch;

typedef struct {
    double time_ns;
    uint32_t pid;
    bool in_job;
    char name[32];
} jsi_sighting;

/* A zeroed one is ready, and can be used for one rank after another. */
typedef struct {
    uint32_t rank;
    uint64_t group;    /* the same for ranks whose commonest edge is the same */
    uint32_t observed; /* a bit for each figure that some epoch has */
    bool counts_instructions;
    JSI_ARRAY(jsi_stretch) stretches; /* in order, and none overlap */
    JSI_ARRAY(jsi_passes) passes;
    JSI_ARRAY(jsi_history_edge) edges;
    JSI_ARRAY(jsi_sighting) rivals;
    jsi_map edge_positions;
} jsi_history;

#define JSI_HISTORY_RECORDS (JSI_WANT(EPOCH) | JSI_WANT(COMPETITOR))

/* The stream must want JSI_HISTORY_RECORDS. */
void jsi_history_read(jsi_history *history, jsi_stream *stream);
void jsi_history_free(jsi_history *history);

static inline double jsi_stretch_ns(const jsi_stretch *stretch) { return stretch->end_ns - stretch->begin_ns; }
static inline double jsi_outside_ns(const jsi_stretch *stretch) { return jsi_stretch_ns(stretch) - stretch->mpi_ns; }

static inline double jsi_halted_ns(const jsi_stretch *stretch) {
    return stretch->halted ? JSI_MAX(stretch->asleep_ns, 0) : 0;
}

/* The kernel's time, as far as page faults can account for it: even a huge page in a virtual machine takes less. */
static inline double jsi_paging_ns(const jsi_stretch *stretch) {
    const double longest_fault_ns = 200e3;
    return JSI_MIN(stretch->system_ns, stretch->faults * longest_fault_ns);
}

#define JSI_PAGE_BYTES 4096.0

double jsi_history_ns(const jsi_history *history);

/* Extends `sum`, which may be zeroed, by a later stretch. */
void jsi_stretch_add(jsi_stretch *sum, const jsi_stretch *later);

/* A lap runs from stretch `first` to the next in which a pass ends, so its figures go with that stretch's passes.
 * Adds it up, and returns the stretch after it. */
size_t jsi_history_lap(const jsi_history *history, size_t first, jsi_stretch *sum);

/* The rival seen most often in a span, counting the job's own processes as one. Null where none was seen. */
const jsi_sighting *jsi_main_rival(const jsi_history *history, double begin_ns, double end_ns);
