/* The second stage: by how much each interval exceeded the baseline, and to which symptom that time goes. */
#pragma once

#include "aggregate/diagnosis/baseline.h"

typedef enum {
    JSI_SYMPTOM_WORK,      /* outside calls, and nothing else explains it */
    JSI_SYMPTOM_COMMON,    /* the same, but most like ranks had it too */
    JSI_SYMPTOM_SLOW_CORE, /* the probe, or the count of instructions, says that the work was the same */
    JSI_SYMPTOM_DELAY,     /* ready to run but not running, in calls or outside */
    JSI_SYMPTOM_SLEEP,     /* asleep outside calls */
    JSI_SYMPTOM_PAGES,     /* in the kernel for page faults */
    JSI_SYMPTOM_STOPPED,   /* asleep in a call while no rank was late, or halted anywhere */
    JSI_SYMPTOM_TRANSFER,  /* calls took longer while no rank was late */
    JSI_SYMPTOMS
} jsi_symptom;

/* A pass that spans several intervals is spread over them. All members add up. */
typedef struct {
    double by_symptom[JSI_SYMPTOMS];
    /* Outside calls. */
    double baseline_ns, extra_ns, variance; /* on edges that have a baseline */
    double novel_ns;                        /* on the others */
    double stall_ns;                        /* the part of that in which it held most ranks up for much of the run */
    double doubt_ns;                        /* how much of the work a slow core or the recorder may account for */
    double harmless_ns;   /* the part of the symptoms that held nobody up; negative where it waited longer too */
    double background_ns; /* the part of a slow core that some core of the job has at any time */
    double unsteady_ns;   /* how much further than at calm times its passes strayed from their mean */
    /* In calls. */
    double extra_call_ns; /* negative where the rank waited less */
    double novel_call_ns; /* in those that have no baseline */
    double exchange_ns;   /* the part of extra_call_ns in calls that are not collective */
    double larger_ns;     /* with larger messages than at calm times */
    double inside_ns;     /* the part of the symptoms that fell in calls */
} jsi_excess;

/* For each of the history's intervals. A zeroed one is ready, and can be used for one rank after another. */
typedef JSI_ARRAY(jsi_excess) jsi_attribution;

/* Without `peers` nothing counts as common, and no other rank as late. */
void jsi_attribute_excess(const jsi_history *history, const jsi_baseline *baseline, const jsi_peers *peers,
                          jsi_attribution *attribution);

void jsi_excess_add(jsi_excess *sum, const jsi_excess *more);

/* One rank after these stages. It is working memory, of which a job has one for each thread. */
typedef struct {
    jsi_history history;
    jsi_baseline baseline;
    jsi_attribution excess;
    uint64_t visit; /* the stream's, while this holds the whole rank as it is without peers */
} jsi_attributed;

/* Makes the working memory, before any pass that uses it. */
void jsi_prepare_attribution(const jsi_job *job);

/* Reads the rank, or one of its threads, and takes it through both. The result lasts until the thread's next call. */
jsi_attributed *jsi_read_and_attribute(jsi_stream *stream, int32_t thread, const jsi_peers *peers);

/* Starting up and winding down are uneven in any program. Only a taken core, a halt and a stall count there too. */
static inline double jsi_symptom_ns(const jsi_attributed *rank, size_t at, jsi_symptom symptom) {
    const jsi_interval *span = &rank->history.intervals.items[at];
    const jsi_excess *excess = &rank->excess.items[at];
    bool in_main_loop = span->begin_ns > rank->baseline.main_begin_ns && span->end_ns < rank->baseline.main_end_ns;
    bool from_outside = symptom == JSI_SYMPTOM_DELAY || (symptom == JSI_SYMPTOM_STOPPED && span->halted);
    return in_main_loop || from_outside || excess->stall_ns > 0 ? excess->by_symptom[symptom] : 0;
}
