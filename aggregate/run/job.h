/* The model of a run: its ranks and hosts on one time axis, and what is wrong with its data. Times here and in
 * streams are the job's: nanoseconds since the first rank's start, with the hosts' clocks aligned. All processes of
 * the workers hold the same model, which no analysis changes, and must run each analysis together. */
#pragma once

#include "aggregate/run/catalog.h"
#include "aggregate/run/scope.h"
#include "aggregate/run/source.h"
#include "aggregate/warnings.h"

typedef struct {
    uint32_t rank;
    uint32_t host; /* position in the job's hosts */
    bool in_scope;
    jsi_ending ending;
    uint32_t ending_code;
    uint64_t start_ns, end_ns; /* the end of its data, if it has not ended */
    double clock_rate;         /* the job's nanoseconds in one of its own */
    uint64_t host_key;         /* of the name, in the catalog */
    uint32_t source;
    jsi_rank_index index;
} jsi_rank;

typedef struct {
    const char *name;
    double clock_offset_ns; /* how far its clock was ahead at the start; 0 where the data show no difference */
    double clock_drift;     /* what it gained per unit of time */
} jsi_host;

/* Something that a pass noticed about one rank's data. */
typedef struct {
    uint64_t key, text;
    uint32_t rank;
    uint16_t kind, data_lost;
} jsi_remark;

typedef struct {
    uint64_t key, value; /* the hash of its name, and the key of its text */
} jsi_job_attribute_row;

typedef struct {
    void (*release)(void *thing);
    void *thing;
} jsi_cleanup;

/* What changes while analyses run. */
typedef struct {
    jsi_map kept;           /* the results' memory */
    jsi_map shared_results; /* those that several analyses use, by the address of the function that makes each */
    JSI_ARRAY(jsi_cleanup) cleanups;
    struct jsi_deferred_pass *deferred;
    jsi_table remarks;
    jsi_warnings warnings;
    bool summaries_read;
} jsi_job_work;

typedef struct jsi_job {
    char *folder;
    uint32_t rank_count;       /* as the job had them. Never allocate by it: one chunk can claim millions */
    JSI_ARRAY(jsi_rank) ranks; /* those with data, in order */
    JSI_ARRAY(jsi_host) hosts; /* in the order of their lowest ranks */
    uint64_t start_unix_ns;
    uint64_t end_ns;            /* of the last data */
    uint64_t from_ns, until_ns; /* the span in scope, inside the run */
    uint64_t opened_unix_ns;
    const jsi_scope *scope;
    const jsi_workers *workers;
    jsi_catalog *catalog;

    /* The rest belongs to the core. */
    JSI_ARRAY(jsi_source) sources;
    struct jsi_stream *streams; /* one for each thread */
    struct jsi_symbols *symbols;
    jsi_table attributes;
    jsi_job_work *work;
    bool damaged;
    bool folder_was_named; /* by the user, and not found inside the measurement */
} jsi_job;

/* Null for a rank without data. */
const jsi_rank *jsi_job_rank(const jsi_job *job, uint32_t rank);

/* A rank's position in `ranks`, for arrays with an item for each. */
static inline size_t jsi_rank_position(const jsi_job *job, const jsi_rank *rank) {
    return (size_t)(rank - job->ranks.items);
}

/* Whether this is the process that reads the rank. */
static inline bool jsi_is_own_rank(const jsi_job *job, const jsi_rank *rank) {
    return rank->source % job->workers->processes == job->workers->process;
}

static inline const char *jsi_host_name(const jsi_job *job, const jsi_rank *rank) {
    return job->hosts.items[rank->host].name;
}

/* By a rank's number, and null where it has no data. */
static inline const char *jsi_host_of(const jsi_job *job, uint32_t rank) {
    const jsi_rank *known = jsi_job_rank(job, rank);
    return known ? jsi_host_name(job, known) : NULL;
}

/* The ranks in scope that have no data. The caller frees the set. */
jsi_rank_set jsi_missing_ranks(const jsi_job *job);

/* Adds the ranks from first to last that are in scope. */
void jsi_add_in_scope(jsi_rank_set *set, const jsi_scope *scope, uint32_t first, uint32_t last);

/* An attribute of the lowest rank, such as JSI_KEY_COMMAND or `--period`, safe to print. Null where it has none. */
const char *jsi_job_attribute(const jsi_job *job, const char *key);
/* Whether the job ran with a switch such as `--gpu`. */
bool jsi_job_ran_with(const jsi_job *job, const char *flag);
/* The name of one of its --events, or null past the last. */
const char *jsi_job_counter(const jsi_job *job, size_t counter);

/* Whether the job is known to have run without a switch of jsirun, such as `--critical-path`. */
bool jsi_job_switch_is_off(const jsi_job *job, const char *flag);

static inline bool jsi_uses_mpi(const jsi_job *job) { return jsi_job_attribute(job, JSI_KEY_MPI); }
static inline bool jsi_talks_without_mpi(const jsi_job *job) { return job->rank_count > 1 && !jsi_uses_mpi(job); }
static inline bool jsi_has_openmp(const jsi_job *job) { return jsi_job_ran_with(job, "--openmp"); }
static inline bool jsi_has_devices(const jsi_job *job) { return jsi_job_ran_with(job, "--gpu"); }

/* The text for a key from the catalog, and never null. */
const char *jsi_job_text(const jsi_job *job, uint64_t key);

static inline bool jsi_is_orderly(jsi_ending ending) {
    return ending == JSI_ENDED_FINALIZED || ending == JSI_ENDED_EXITED;
}

/* A rank that exits with a status other than 0 has failed, but its data are whole. */
static inline bool jsi_has_failed(jsi_ending ending, uint32_t code) {
    return ending == JSI_ENDED_ABORTED || ending == JSI_ENDED_SIGNALLED || (ending == JSI_ENDED_EXITED && code);
}

/* Of all ranks with data, in scope or not. Such a job cannot be hung. */
bool jsi_all_ended_in_order(const jsi_job *job);

/* The ending of a rank without data. */
#define JSI_ENDED_MISSING JSI_ENDINGS

const char *jsi_ending_name(jsi_ending ending);
