/* Where the whole job's time went, from the samples of a few ranks at some times. docs/estimates.md gives the method.
 * Times are summed over ranks and threads. Time in MPI is not sampled but exact, and is in the account. */
#pragma once

#include "aggregate/profile/groups.h"
#include "aggregate/symbols/symbols.h"

/* Computing with this whole call path, for flame graphs and the like. */
typedef struct {
    uint64_t key; /* the path's */
    double time_ns;
    double asleep_ns; /* the part of it off the core */
} jsi_path_time;

/* The same on one kind of thread in one group: its number times JSI_THREAD_KINDS, plus the kind. */
typedef struct {
    uint64_t stratum;
    jsi_path_time path;
} jsi_stratum_time;

/* Computing that is charged to this function. */
typedef struct {
    uint64_t key; /* a frame's function_key */
    double time_ns;
    double variance, variance_squares; /* the latter over degrees of freedom, for Satterthwaite's formula */
    uint64_t samples;
} jsi_self_time;

typedef struct {
    jsi_grouping grouping;
    jsi_table paths;      /* of jsi_path_time */
    jsi_table by_stratum; /* of jsi_stratum_time */
    jsi_table functions;  /* of jsi_self_time */
    double observed_ns;   /* the computing that samples stand for */
    double unobserved_ns; /* and the rest: that of groups with no samples */
    JSI_ARRAY(double) unobserved_by_stratum_ns;
    uint64_t samples;
} jsi_estimate;

/* It is made once for a job. */
const jsi_estimate *jsi_estimate_of(const jsi_job *job);

/* Half the width of the 95% interval. */
double jsi_margin_ns(const jsi_self_time *self);

/* The frame that a path's time is charged to. Never null. */
const jsi_frame *jsi_self_frame(const jsi_job *job, uint64_t path_key);

/* The file of the program's whose functions without a name take most time. */
typedef struct {
    const char *module; /* null where all have names */
    double share;       /* of the observed computing */
} jsi_nameless_code;

jsi_nameless_code jsi_find_nameless_code(const jsi_job *job, const jsi_estimate *estimate);
