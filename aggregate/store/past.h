/* A job against the earlier runs of the same work that lie beside it. */
#pragma once

#include "aggregate/store/store.h"

typedef struct {
    uint64_t runs;
    double usual_wall_ns, slower_share; /* against their median */
    bool is_slower;                     /* beyond doubt */
    jsi_time_parts extra;               /* of the mean rank */
} jsi_past;

/* Null where there are too few such runs, or the report is on a part of the job. It is made once for a job. */
const jsi_past *jsi_compare_with_past(const jsi_job *job, jsi_verdict_writer *add_verdict);
