/* What --ranks, --from, --until and their kin choose. */
#pragma once

#include "base/rank_set.h"

/* Which part of a run a report is about. A zeroed one is all of it. */
typedef struct {
    jsi_rank_set ranks; /* empty means all */
    uint64_t from_ns;
    uint64_t until_ns;    /* 0 means the end */
    const char *binaries; /* null, or folders separated by colons in which to look for the job's programs */
    const char *region;   /* null, or the named region to which the account and the estimates are narrowed */
    bool shows_runtime;   /* the C library's time is its own, and not its callers' */
    bool leaves_no_index; /* a command that is told where to write writes nowhere else */
} jsi_scope;

static inline bool jsi_scope_is_narrow(const jsi_scope *scope) {
    return scope->ranks.count || scope->from_ns || scope->until_ns;
}

static inline bool jsi_scope_has_rank(const jsi_scope *scope, uint32_t rank) {
    return !scope->ranks.count || jsi_rank_set_has(&scope->ranks, rank);
}
