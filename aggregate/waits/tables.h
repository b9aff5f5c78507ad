/* The rows that the parts of the wait analysis hand each other. */
#pragma once

#include "aggregate/trace/matching.h"

typedef enum {
    JSI_NO_PATTERN,
    JSI_LATE_SENDER,
    JSI_LATE_RECEIVER,
    JSI_WAIT_AT_BARRIER,
    JSI_WAIT_AT_NXN,
    JSI_LATE_BROADCAST,
    JSI_EARLY_REDUCE,
    JSI_PATTERNS
} jsi_pattern;

const char *jsi_pattern_name(jsi_pattern pattern);

/* How a call of this kind usually waits. */
jsi_pattern jsi_pattern_of(jsi_call_kind kind);

/* One rank's waiting at one site for one other rank. */
typedef struct {
    uint64_t key;
    uint64_t site;
    uint64_t late_site; /* where the other rank was late the most, or 0 */
    double time_ns, traced_ns, late_site_ns;
    uint32_t rank;
    int32_t late_rank; /* or JSI_NO_PEER */
    uint32_t pattern, estimated;
} jsi_wait;

jsi_table jsi_wait_table(void);
/* Makes the key, from the late site too if `by_late_site`. */
void jsi_add_wait(jsi_table *waits, jsi_wait wait, bool by_late_site);

typedef struct {
    jsi_order order; /* the rank, then the key */
    jsi_wait wait;
} jsi_sorted_wait;

/* Moves a table's waits to the tables' sorter, and leaves it empty. */
void jsi_hand_in_waits(jsi_sorter *sorted, unsigned thread, jsi_table *waits);

/* What makes a rank's traced waits at one site stand for the whole run. */
typedef struct {
    uint64_t key; /* jsi_place_key */
    double factor;
    uint64_t estimated; /* some of the calls were not traced */
} jsi_wait_scale;

/* Samples with one path, of something such as a rank's part of the critical path. */
typedef struct {
    uint64_t key, owner;
    uint64_t path; /* JSI_PATH_WHOLE for the samples inside MPI */
    double weight_ns;
} jsi_code_weight;

void jsi_add_code(jsi_table *code, uint64_t owner, uint64_t path, double weight_ns);

/* A rank's part of the critical path. */
typedef struct {
    uint64_t key; /* the rank */
    double time_ns, useful_ns;
} jsi_path_part;

/* What the trace showed of a rank's calls at one site, beside their jsi_traced_site. */
typedef struct {
    uint64_t key;                      /* jsi_place_key */
    uint64_t open_calls, open_time_ns; /* whole calls of which some other end is missing */
    uint64_t waited_ns;                /* in the other whole calls */
    uint64_t traced_ns;                /* the sum of its waits, in calls of any kind */
} jsi_site_verdict;

/* The traced waits of all ranks at one site. */
typedef struct {
    uint64_t key; /* the site's */
    uint64_t time_ns[JSI_PATTERNS];
} jsi_site_patterns;

/* What the trace showed of the collectives that a site completes. */
typedef struct {
    uint64_t key;       /* the site's */
    uint32_t pattern;   /* the first in jsi_pattern, where it varies */
    int32_t root;       /* JSI_ANY_PEER where it varies */
    uint64_t off_world; /* some are on another communicator */
} jsi_collective_site;

typedef struct {
    jsi_matching matching;
    /* Of jsi_sorted_wait, several of which may have one key. There can be one for every pair of ranks, which is too
     * many for a table. The traced ones are kept apart by the late site. */
    jsi_sorter *waits;
    bool estimated;             /* so a traced wait counts only where it has a scale */
    jsi_table scales;           /* of jsi_wait_scale */
    jsi_table late_code;        /* of jsi_code_weight, owned by the jsi_place_key of the late call */
    jsi_table verdicts;         /* of jsi_site_verdict */
    jsi_table patterns;         /* of jsi_site_patterns */
    jsi_table collective_sites; /* of jsi_collective_site */
    jsi_table path;             /* of jsi_path_part */
    jsi_table path_code;        /* of jsi_code_weight, owned by the rank */
} jsi_wait_tables;

jsi_wait_tables jsi_wait_tables_new(const jsi_workers *workers);
/* False, on all processes, where one could not use a temporary file for the waits. */
bool jsi_wait_tables_close(jsi_wait_tables *found, jsi_error *error);
