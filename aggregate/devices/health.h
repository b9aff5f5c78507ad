/* The devices' clocks, heat and power. One rank read each device, for all that share it. */
#pragma once

#include "aggregate/run/stream.h"

/* What was not read is NAN. */
typedef struct {
    uint64_t key; /* of the device's name */
    double read_ns, throttled_ns;
    uint32_t throttle_reasons;
    double clock_mhz, highest_clock_mhz, temperature_c, power_w, energy_j; /* the temperature is the highest */
} jsi_health;

/* A keyed table, which the caller frees. */
jsi_table jsi_find_health(const jsi_job *job, jsi_span span);
jsi_health jsi_health_of(const jsi_table *table, uint64_t device_name);
