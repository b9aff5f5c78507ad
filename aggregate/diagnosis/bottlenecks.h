/* What slows a job from start to end, and so departs neither from its own pace nor from its other ranks. Each kind
 * holds the job against what a sound one looks like. */
#pragma once

#include "aggregate/account/placement.h"
#include "aggregate/diagnosis/finding.h"
#include "aggregate/io/files.h"

typedef enum {
    JSI_SHARED_CPUS,
    JSI_CPU_QUOTA,
    JSI_SERIAL_WORK,
    JSI_FILE_IO,
    JSI_PAGE_FAULTS,
    JSI_SMALL_MESSAGES,
    JSI_SLOWING_DOWN,
    JSI_IDLE_THREADS,
    JSI_IDLE_DEVICE,
    JSI_BOTTLENECK_KINDS
} jsi_bottleneck_kind;

typedef struct {
    jsi_bottleneck_kind kind;
    jsi_rank_set ranks;
    double lost_ns;               /* what the job would save without it */
    const jsi_rank_totals *worst; /* the rank that has most of it */
    double worst_ns;              /* and how much */
    jsi_blamed_code code;

    /* Each of these is for some kinds only. */
    jsi_shared_place place;
    double spin_share; /* of the threads' CPU time: spent waiting for each other. NAN where no samples show it */
    jsi_file file;
    jsi_site_name site; /* the call that serial work comes before, or that makes the small messages */
    double calls_per_s, bytes_per_call;
    double growth; /* the last steps' time over the first ones' */
} jsi_bottleneck;

typedef JSI_ARRAY(jsi_bottleneck) jsi_bottlenecks;

/* One loss is counted once: anomalies that are only part of a bottleneck are removed, and the cost of the others is
 * left out of it. */
jsi_bottlenecks jsi_find_bottlenecks(const jsi_job *job, const jsi_peers *peers, const jsi_placement *placement,
                                     jsi_findings *anomalies);
