/* Which hosts slow jobs more often than chance, the programs and the ranks that they happened to get can explain. */
#pragma once

#include "aggregate/store/store.h"

typedef enum { JSI_TREND_NONE, JSI_TREND_STEADY, JSI_TREND_RISING, JSI_TREND_FALLING } jsi_trend;

typedef struct {
    const jsi_job_row *job;
    jsi_host_cause cause;
    double lost_core_ns;
} jsi_slowed_job;

typedef struct {
    const char *host;
    uint64_t jobs, jobs_slowed, users_slowed;
    double lost_core_ns, lost_by_cause_ns[JSI_HOST_CAUSES];
    double core_speed; /* against the other hosts of its jobs, or NAN */
    double last_slowed_unix_ns;
    bool suspect, has_slow_cores;
    jsi_trend trend;                    /* from the earlier half of its jobs to the later */
    JSI_ARRAY(jsi_slowed_job) evidence; /* the costliest few */
} jsi_host_record;

typedef struct {
    const jsi_store *store;
    JSI_ARRAY(jsi_host_record) hosts; /* the suspects and then the others, the costliest first */
    uint64_t suspects;
} jsi_host_ranking;

const jsi_host_ranking *jsi_rank_hosts(const jsi_store *store);
