/* A run's time by name, for setting it beside other runs: each function's own time, and each MPI call's by the
 * function that makes it. Names hold across builds, where addresses and lines do not. */
#pragma once

#include "aggregate/account/account.h"
#include "aggregate/symbols/symbols.h"

typedef enum {
    JSI_COST_FUNCTION,
    JSI_COST_CALL,
    JSI_COST_UNOBSERVED, /* all the computing that no sample stands for */
} jsi_cost_kind;

typedef struct {
    uint64_t key;
    const char *name; /* of the function or the MPI call */
    jsi_cost_kind kind;
    const jsi_frame *frame; /* the costliest place, which may be null */
    double time_ns;         /* summed over ranks */
    double margin_ns;       /* half its 95% interval */
    /* Where its work would count if samples began or ceased to see it: for a function, the unobserved computing, and
     * for that, all the functions' time. */
    double elsewhere_ns;
} jsi_cost;

typedef struct {
    jsi_table items; /* read through jsi_cost_in and jsi_all_costs; the caller frees it */
    double ranks, wall_ns;
    double rank_time_ns, compute_ns;   /* the ranks' wall times, summed */
    double observed_ns, unobserved_ns; /* computing */
    double sample_ns;                  /* the time that a sample stands for on average; NAN where there are none */
} jsi_costs;

void jsi_find_costs(const jsi_job *job, jsi_costs *costs);

/* What the run spent on an item of any run. A function without samples has a time of 0 with a margin, and NAN where
 * the run has no samples at all. */
jsi_cost jsi_cost_in(const jsi_costs *costs, const jsi_cost *item);

/* The items of all runs, each once and as the last run that has it gives it. */
jsi_table jsi_all_costs(const jsi_costs *runs, size_t count);

typedef enum { JSI_WITHIN_NOISE, JSI_SIGNIFICANT, JSI_CANNOT_TELL } jsi_significance;

/* Whether sampling, or the difference between one run of a job and the next, could explain a change from one time to
 * the other. `whole_ns` is all the time that they are part of. It cannot tell where a time is not known, nor where the
 * change may only be work that moved between ranks with samples and ranks without. */
jsi_significance jsi_judge_change(const jsi_cost *before, const jsi_cost *after, double whole_ns);
