/* Brings together the ends of each message and collective, and hands them to an analysis, which makes rows of them for
 * a sorter or a shuffle. docs/waits.md gives the method. */
#pragma once

#include "aggregate/parallel/sorter.h"
#include "aggregate/symbols/symbols.h"
#include "aggregate/trace/coverage.h"
#include "aggregate/trace/ends.h"

/* Each end is null where it was not traced. */
typedef struct {
    const jsi_end *sent, *received;
    const jsi_end *finished; /* the call that completed the send, which for a blocking one is `sent` */
    const jsi_end *posted;   /* the call that began the receive, which for a blocking one is `received` */
    const jsi_end *probed;   /* the first probe that found it */
} jsi_match;

/* One rank's part in a collective. Either may be null, and for a blocking collective they are the same. */
typedef struct {
    const jsi_end *joined, *left;
} jsi_part;

typedef struct {
    const jsi_part *parts; /* by rank */
    size_t count;
    jsi_call_kind kind;
    int32_t root;             /* negative where there is none */
    bool whole;               /* every member's arrival was traced */
    const jsi_end *last;      /* the last arrival of those that others depend on, or null */
    const jsi_end **arrivals; /* all of those, the earliest first */
    size_t arrival_count;
} jsi_meeting;

/* Whether the others' result depends on this part, and whether its own depends on theirs. */
bool jsi_part_gives(const jsi_meeting *meeting, const jsi_part *part);
bool jsi_part_takes(const jsi_meeting *meeting, const jsi_part *part);

/* One of the two is null. */
typedef struct {
    jsi_sorter *sorter;
    jsi_shuffle *shuffle;
} jsi_match_rows;

/* Both functions run on several threads at once. */
typedef struct {
    const char *title; /* of reading the sorter, or null for a shuffle */
    size_t row_bytes;
    void (*message)(const jsi_match *match, jsi_match_rows rows, unsigned thread);
    void (*collective)(const jsi_meeting *meeting, jsi_match_rows rows, unsigned thread);
    bool all_ranks; /* and not only those in scope */
} jsi_matcher;

/* A rank's traced calls at one site. */
typedef struct {
    uint64_t key; /* jsi_place_key */
    uint64_t site, rank;
    uint64_t calls, time_ns;             /* failed polls add to the time alone */
    uint64_t whole_calls, whole_time_ns; /* of those that were logged with all their messages */
} jsi_traced_site;

static inline uint64_t jsi_place_key(uint64_t rank, uint64_t site) { return jsi_hash_pair(site, rank); }

/* A rank's last traced call. */
typedef struct {
    uint64_t key; /* the rank */
    jsi_traced_call call;
} jsi_last_call;

/* A rank that is known to be in a communicator other than the world. */
typedef struct {
    uint64_t key;
    uint32_t communicator, rank;
    int64_t place; /* its rank there, or negative */
} jsi_membership;

typedef struct {
    uint64_t key;
    uint64_t messages, unmatched_sends, unmatched_receives;
    uint64_t collectives, unmatched_collectives;
    uint64_t early_receives; /* that ended before their send began, after the hosts' clocks were aligned */
} jsi_match_counts;

typedef struct {
    const jsi_job *job;  /* on whose time axis the calls lie: see skew.h */
    jsi_match_rows rows; /* the caller closes the sorter, or reduces the shuffle */
    jsi_table sites, last_calls, members;
    jsi_match_counts counts;
} jsi_matching;

/* On failure there is nothing to free. */
bool jsi_match_ends(const jsi_job *job, const jsi_coverage *coverage, const jsi_matcher *matcher,
                    jsi_matching *matching, jsi_error *error);
void jsi_matching_free(jsi_matching *matching);
