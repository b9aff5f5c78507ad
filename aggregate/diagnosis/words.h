/* Puts findings into words, which every view of the result then shares. */
#pragma once

#include "aggregate/diagnosis/findings.h"

const char *jsi_cause_name(jsi_cause cause);

/* `rank 37 on node12 cost the job 41 s (9%) from 2:10 to 3:30: another process, updatedb, took its core` */
json_t *jsi_headline(const jsi_job *job, const jsi_finding *finding, const json_t *hosts);

/* An array of sentences. */
json_t *jsi_evidence(const jsi_job *job, const jsi_finding *finding);

json_t *jsi_advice(const jsi_finding *finding);

/* Sentences on what the diagnosis could and could not see, and on what it took for the program's own doing. */
json_t *jsi_observations(const jsi_peers *peers, const jsi_findings *findings);
