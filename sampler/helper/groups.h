/* --select similar. A file in the run's folder lists how the traced ranks behave, and a rank that finds nobody like
 * itself there adds itself. No message is sent, and a rank that cannot read the file stays as it is. */
#pragma once

#include "format/records.h"
#include "selector/behaviour.h"

/* A zeroed one is ready. */
typedef struct {
    jsi_behaviour recent, matched;
    uint64_t since_ns, look_at_ns;
    bool has_matched, joined;
} jsi_groups;

/* For the helper, each epoch. True from the moment that the rank should be traced. */
bool jsi_groups_wants_tracing(jsi_groups *groups, const char *folder, const jsi_epoch *epoch);
