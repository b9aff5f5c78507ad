/* The model of a run: its ranks and hosts on one time axis, and what is wrong with its data. Times here and in
 * streams are the job's: nanoseconds since the first rank's start, with the hosts' clocks aligned. All processes of
 * a workers hold the same model, and must call the functions that take a job that is not const together. */
#pragma once

#include "aggregate/run/catalog.h"
#include "aggregate/run/scope.h"
#include "aggregate/run/source.h"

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
    uint32_t rank, data_lost;
} jsi_remark;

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
    jsi_table attributes, remarks;
    jsi_texts warnings;
    bool damaged, summaries_read;
    bool folder_was_named; /* by the user, and not found inside the measurement */
} jsi_job;

/* Null where nothing can be read, or nothing is in scope. The scope and the workers must outlive the job. */
jsi_job *jsi_job_open(const char *measurement, const jsi_scope *scope, const jsi_workers *workers, jsi_error *error);
void jsi_job_close(jsi_job *job);

/* Null for a rank without data. */
const jsi_rank *jsi_job_rank(const jsi_job *job, uint32_t rank);

/* A rank's position in `ranks`, for arrays with an item for each. */
static inline size_t jsi_rank_position(const jsi_job *job, const jsi_rank *rank) {
    return (size_t)(rank - job->ranks.items);
}

static inline const char *jsi_host_name(const jsi_job *job, const jsi_rank *rank) {
    return job->hosts.items[rank->host].name;
}

/* The ranks in scope that have no data. The caller frees the set. */
jsi_rank_set jsi_missing_ranks(const jsi_job *job);

/* The ranks that a list with a row for each should have: those in scope, with or without data. The caller frees the
 * set. */
jsi_rank_set jsi_listed_ranks(jsi_job *job);

/* An attribute of the lowest rank, such as JSI_KEY_COMMAND or `--period`, safe to print. Null where it has none. */
const char *jsi_job_attribute(const jsi_job *job, const char *key);
/* Whether the job ran with a switch such as `--gpu`. */
bool jsi_job_ran_with(const jsi_job *job, const char *flag);
/* The name of one of its --events, or null past the last. */
const char *jsi_job_counter(const jsi_job *job, size_t counter);

/* Whether the job is known to have run without a switch of jsirun, such as `--critical-path`. */
bool jsi_job_switch_is_off(const jsi_job *job, const char *flag);

/* The text for a key from the catalog, and never null. */
const char *jsi_job_text(const jsi_job *job, uint64_t key);

static inline bool jsi_is_orderly(jsi_ending ending) {
    return ending == JSI_ENDED_FINALIZED || ending == JSI_ENDED_EXITED;
}

/* Of all ranks with data, in scope or not. Such a job cannot be hung. */
bool jsi_all_ended_in_order(const jsi_job *job);

const char *jsi_ending_name(jsi_ending ending);
