/* What --openmp adds to a measurement. docs/format.md gives the bytes.
 *
 * A thread's passes through a construct are an edge of the epoch with JSI_EDGE_OPENMP. Its `from` is the thread's
 * number, its `compute_ns` the thread's work in the construct and its `call_ns` the thread's waiting there. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

enum {
    JSI_MAX_OMP_THREADS = 512,
    /* In samples, worker N is this plus N. The main thread keeps its number. */
    JSI_FIRST_OMP_SAMPLE_THREAD = 2048,
    /* At this offset in no module stands the innermost frame of a sample with JSI_SAMPLE_IDLE. */
    JSI_OMP_IDLE_OFFSET = 1,
};
#define JSI_OMP_IDLE_NAME "[OpenMP idle]"

typedef enum {
    JSI_OMP_PARALLEL,
    JSI_OMP_LOOP,
    JSI_OMP_SECTIONS,
    JSI_OMP_SINGLE,
    JSI_OMP_WORKSHARE,
    JSI_OMP_MASKED,
    JSI_OMP_TASKLOOP,
    JSI_OMP_TASK,
    JSI_OMP_CRITICAL,
    JSI_OMP_LOCK,
    JSI_OMP_ORDERED,
    JSI_OMP_ATOMIC,
    JSI_OMP_TASKWAIT,
    JSI_OMP_TASKGROUP,
    /* These three cut a thread's time into steps, as MPI calls cut a rank's: their work is what led up to them. */
    JSI_OMP_BARRIER,
    JSI_OMP_END_BARRIER, /* of a worksharing construct, which has the same waiting */
    JSI_OMP_JOIN,        /* the end of a parallel region. A worker waits there until its next region */
    /* These two are no constructs. */
    JSI_OMP_CLOCKS, /* the work is the thread's CPU time, and the waiting its run delay */
    JSI_OMP_PROBE,  /* the passes are those of the slow-core probe */
    JSI_OMP_KINDS
} jsi_omp_kind;

/* Further flags of such an edge, which has its kind above them. */
enum {
    JSI_EDGE_OUTERMOST = 32, /* a parallel region that holds all else that the thread did meanwhile */
    JSI_EDGE_LEADS = 64,     /* a parallel region that the thread started */
    JSI_EDGE_KIND_SHIFT = 7,
};

/* JSI_OMP_KINDS for one from a later version. */
static inline jsi_omp_kind jsi_omp_kind_of(const jsi_edge_sum *edge) {
    return (jsi_omp_kind)JSI_MIN(edge->flags >> JSI_EDGE_KIND_SHIFT, JSI_OMP_KINDS);
}

static inline bool jsi_omp_is_step(jsi_omp_kind kind) { return kind >= JSI_OMP_BARRIER && kind <= JSI_OMP_JOIN; }
static inline bool jsi_omp_is_wait(jsi_omp_kind kind) { return kind >= JSI_OMP_TASKWAIT && kind <= JSI_OMP_JOIN; }

/* Moves the threads' edges past the end of the epoch's, out of the way of analyses of calls. */
void jsi_split_omp_edges(jsi_epoch *epoch);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name */
#define JSI_EACH_OMP_EDGE(edge, epoch)                                                                                 \
    for (const jsi_edge_sum *edge = (epoch)->omp_edge_count ? (epoch)->edges.items + (epoch)->edges.count : NULL;      \
         edge && edge < (epoch)->edges.items + (epoch)->edges.count + (epoch)->omp_edge_count; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Such as `omp parallel`, which is also the function of its sites, and `parallel`. */
const char *jsi_omp_function(jsi_omp_kind kind);
static inline const char *jsi_omp_name(jsi_omp_kind kind) { return jsi_omp_function(kind) + strlen("omp "); }

/* A span that a thread spent in a construct. One that waits there may be several. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint32_t site;
    jsi_omp_kind kind;
    bool waiting;
} jsi_omp_event;

/* Of one thread, in the order of their ends. */
typedef struct {
    uint32_t thread;
    JSI_ARRAY(jsi_omp_event) events;
} jsi_omp_events;

/* What --events counted in `metered_ns` of a thread's work in a construct, or of its waiting where jsi_omp_is_wait. */
typedef struct {
    uint64_t begin_ns, end_ns, metered_ns;
    uint32_t thread, site, counter_count;
    jsi_omp_kind kind;
    uint64_t values[JSI_MAX_COUNTERS];
} jsi_omp_counters;

void jsi_write_omp_events(jsi_buffer *out, const jsi_omp_events *batch);
void jsi_write_omp_counters(jsi_buffer *out, const jsi_omp_counters *counters);

/* For the reader. */
void jsi_read_omp_events(jsi_cursor *in, jsi_omp_events *batch);
void jsi_read_omp_counters(jsi_cursor *in, jsi_omp_counters *counters);
