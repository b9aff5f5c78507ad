/* The third stage: the episodes in which one of a rank's symptoms stayed high. */
#pragma once

#include "aggregate/diagnosis/finding.h"

typedef struct {
    const jsi_peers *peers; /* null for a thread */
    double min_loss_ns;
    bool has_own_cpus; /* none of the job's other threads needs the rank's */
} jsi_detection;

/* Appends to `episodes`, and uses up the rank's excess. */
void jsi_detect(jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes);

/* An episode of the rank with a span, its metrics, and the evidence that these give. For other detectors. */
void jsi_describe_episode(const jsi_attributed *rank, jsi_episode *episode);

/* Whether time waiting for a core was taken by something outside the job. Its own ranks take turns by design. */
bool jsi_is_foreign_delay(const jsi_attributed *rank, const jsi_detection *how, const jsi_episode *episode);
