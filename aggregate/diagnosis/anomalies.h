/* Which ranks slowed the job, when, in which code, why, and what it cost. docs/diagnosis.md gives the method. */
#pragma once

#include "aggregate/diagnosis/bottlenecks.h"
#include "aggregate/diagnosis/compare.h"
#include "aggregate/diagnosis/picture.h"

typedef struct {
    const jsi_job *job;
    double wall_ns, lost_ns, least_lost_ns;
    jsi_findings anomalies; /* the costliest first, as in the next */
    jsi_bottlenecks bottlenecks;
    jsi_picture picture;

    jsi_diagnosis_coverage coverage;
    uint64_t ranks_sharing_cpus;
    bool lacked_cpus;              /* some rank waited for one for a major share of the time */
    double instructions_per_cycle; /* NAN unless --events counted both */
    jsi_findings routines;         /* what was taken for checkpoints and phases */
    size_t left_out;               /* lesser episodes that were not followed up */
} jsi_anomalies;

/* It is made once for a job. */
const jsi_anomalies *jsi_find_anomalies(const jsi_job *job);
