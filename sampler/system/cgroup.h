/* What the process' control groups, of either version, allow it. For the helper. */
#pragma once

#include "base/basics.h"

typedef struct {
    double quota_cpus;  /* the tightest of the group and those above it; 0 where there is none */
    uint32_t cpu_count; /* that the job could bind its ranks to on this host */
    int statistics;     /* of the group with that quota, or -1 */
    uint64_t throttled_ns;
} jsi_cgroup;

void jsi_cgroup_open(jsi_cgroup *cgroup);

/* How long the quota has held back the group's CPUs since the last call, summed over those. */
uint64_t jsi_cgroup_take_throttled_ns(jsi_cgroup *cgroup);

void jsi_cgroup_close(jsi_cgroup *cgroup);
