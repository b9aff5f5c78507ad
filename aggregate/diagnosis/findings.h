/* Joins the ranks' episodes into findings, one for each fault, and sets aside what is the program's own doing. */
#pragma once

#include "aggregate/diagnosis/episodes.h"
#include "aggregate/result.h"

typedef enum {
    JSI_CAUSE_SLOW_CODE,
    JSI_CAUSE_SLOW_CPU,
    JSI_CAUSE_CPU_CONTENTION,
    JSI_CAUSE_BLOCKED,
    JSI_CAUSE_MEMORY,
    JSI_CAUSE_NETWORK,
    JSI_CAUSE_IMBALANCE,
    JSI_CAUSE_DEVICE,
    JSI_CAUSE_HANG,
    JSI_CAUSE_UNKNOWN,
    JSI_CAUSES
} jsi_cause;

typedef struct {
    const jsi_frame *frame;    /* null where no sample shows it */
    double samples;            /* of the culprits during the fault */
    double share, usual_share; /* of the samples, in that function; NAN where no usual ones were taken */
    double share_elsewhere;    /* of all samples outside the fault, and not only of those most like it */
} jsi_blamed_code;

typedef struct {
    jsi_episode lead; /* the costliest, which gives the span and the evidence */
    jsi_cause cause;
    jsi_rank_set ranks, delayed;
    double lost_ns;
    double others_waited_ns; /* longer than the lead; NAN where there are no others */
    jsi_blamed_code code;
    bool is_part_of_another;
} jsi_finding;

typedef struct {
    JSI_ARRAY(jsi_finding) faults;
    JSI_ARRAY(jsi_finding) routines; /* phases and checkpoints of most ranks at once */
    size_t left_out;                 /* episodes for which the list had no room */
} jsi_findings;

/* `rank_count` ranks were examined. Reorders the episodes. */
jsi_findings jsi_findings_of(const jsi_job *job, jsi_table *episodes, uint32_t rank_count);

/* Frees the faults that are not `wanted`, and closes up the rest. */
void jsi_keep_findings(jsi_findings *findings, bool (*wanted)(const jsi_finding *, const void *), const void *context);
void jsi_findings_free(jsi_findings *findings);
