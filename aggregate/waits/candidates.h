/* Says how long each call waited and for whom. A call can complete several requests, so the candidates that the
 * matching gives are first brought together by call. */
#pragma once

#include "aggregate/waits/tables.h"

/* A call was in progress before the call that it depends on began. It has no padding. */
typedef struct {
    uint64_t key; /* the call's */
    uint64_t begin_ns, end_ns, site, useful_ns;
    uint64_t late_ns, late_site, late_useful_ns;
    uint32_t rank;
    int32_t late_rank, root;
    uint8_t pattern;
    bool open; /* what it depends on was not traced */
    bool whole, off_world;
} jsi_candidate;

/* Puts candidates in a shuffle. */
extern const jsi_matcher jsi_candidate_matcher;

/* Gets each wait, on several threads at once and in no order. `is_last` marks the one that let its call end. */
typedef void jsi_wait_visitor(const jsi_candidate *wait, bool is_last, unsigned thread, const void *context);

/* Uses up the shuffle of the tables' matching, and fills their waits, verdicts, patterns and collective sites. */
bool jsi_judge_calls(const jsi_job *job, jsi_wait_tables *found, jsi_wait_visitor *visit, const void *context,
                     jsi_error *error);
