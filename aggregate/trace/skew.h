/* Aligns the hosts' clocks more closely than collectives can: no message arrives before it is sent. */
#pragma once

#include "aggregate/trace/calls.h"

/* The quickest message from each host to each other. */
jsi_table jsi_latency_table(void);
void jsi_note_latency(const jsi_job *job, jsi_table *latencies, const jsi_traced_call *send,
                      const jsi_traced_call *receive);

/* A copy of the job in which hosts lie later on the time axis, each as little as it takes. It belongs to the job, and
 * is the job itself if no host has to move. */
const jsi_job *jsi_without_skew(const jsi_job *job, jsi_table *latencies);
