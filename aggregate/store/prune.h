/* Removes the data of a store's oldest runs, and leaves each job's row in their place. */
#pragma once

#include "aggregate/store/store.h"

typedef struct {
    uint64_t older_than_ns, max_size_bytes; /* UINT64_MAX for no such limit */
    bool dry_run;
} jsi_prune_limits;

typedef struct {
    const jsi_store *store;
    bool dry_run;
    JSI_ARRAY(const jsi_job_row *) pruned, running, failed; /* the last two were due, but have stayed */
    uint64_t freed_bytes, left_bytes;
} jsi_pruning;

/* The store must have been opened with `checks_files`. */
const jsi_pruning *jsi_prune(const jsi_store *store, const jsi_prune_limits *limits);
