/* The devices' clocks, heat and power. Ranks that share a device each have its readings. */
#pragma once

#include "aggregate/run/stream.h"

/* Of one rank's device. What was not read is NAN. */
typedef struct {
    uint64_t key, name;
    uint32_t rank, device; /* the second is the rank's own numbering */
    double begin_ns, end_ns;
    double read_ns, throttled_ns, busy_ns;
    uint32_t throttle_reasons;
    double clock_mhz, highest_clock_mhz, temperature_c, power_w, energy_j; /* the temperature is the highest */
} jsi_health;

typedef JSI_ARRAY(jsi_health) jsi_health_spans;

/* By device, and then in order. The stream must want DEVICE_HEALTH. The caller frees the items. */
jsi_health_spans jsi_read_health(jsi_stream *stream);

/* A keyed table of the ranks in scope, which the caller frees. */
jsi_table jsi_find_health(const jsi_job *job, jsi_span span);
jsi_health jsi_health_of(const jsi_job *job, const jsi_table *table, uint32_t rank, uint64_t device_name);
