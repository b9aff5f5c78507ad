/* A run's time by name, for setting it beside other runs: each function's own time, and each MPI call's by the
 * function that makes it. Names hold across builds, where addresses and lines do not. */
#pragma once

#include "aggregate/result.h"

typedef enum {
    JSI_COST_FUNCTION,
    JSI_COST_CALL,
    JSI_COST_UNOBSERVED, /* all the computing that no sample stands for */
} jsi_cost_kind;

typedef struct {
    uint64_t key;
    char *name;
    jsi_cost_kind kind;
    const jsi_frame *frame; /* the costliest place, which may be null */
    double time_ns;         /* summed over ranks */
    double margin_ns;       /* half its 95% interval */
    /* Where its work would count if samples began or ceased to see it: for a function, the unobserved computing, and
     * for that, all the functions' time. */
    double elsewhere_ns;
} jsi_cost;

typedef struct {
    jsi_table items; /* read through jsi_cost_in and jsi_all_costs */
    double ranks, wall_ns;
    double rank_time_ns; /* the ranks' wall times, summed */
    double compute_ns, longest_compute_ns;
    double observed_ns, unobserved_ns; /* computing */
    double sample_ns;                  /* the time that a sample stands for on average; NAN where there are none */
} jsi_costs;

void jsi_find_costs(jsi_job *job, jsi_costs *costs);
void jsi_costs_free(jsi_costs *costs);

/* What the run spent on an item of any run. A function without samples has a time of 0 with a margin, and NAN where
 * the run has no samples at all. */
jsi_cost jsi_cost_in(const jsi_costs *costs, const jsi_cost *item);

/* The items of all runs, each once and as the last run that has it gives it. The rows share the runs' names. */
jsi_table jsi_all_costs(const jsi_costs *runs, size_t count);

/* `{name, kind, location}` */
json_t *jsi_json_cost(const jsi_cost *item);

/* Whether sampling, or the difference between one run of a job and the next, could explain a change from one time to
 * the other. `whole_ns` is all the time that they are part of. Null where a time is not known, and where the change
 * may only be work that moved between ranks with samples and ranks without. */
json_t *jsi_json_within_noise(const jsi_cost *before, const jsi_cost *after, double whole_ns);
