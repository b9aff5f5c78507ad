/* Aligns the hosts' clocks more closely than collectives can: no message arrives before it is sent. */
#pragma once

#include "aggregate/waits/calls.h"

/* The quickest message from each host to each other. */
jsi_table jsi_latency_table(void);
void jsi_note_latency(const jsi_job *job, jsi_table *latencies, const jsi_traced_call *send,
                      const jsi_traced_call *receive);

/* Moves hosts later on the job's time axis, each as little as it takes. False if none had to move. */
bool jsi_remove_skew(jsi_job *job, jsi_table *latencies);
