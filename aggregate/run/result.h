/* What analyses use to build their results. A result is a plain struct whose memory belongs to the job, so nothing in
 * it is ever freed by hand. What was not observed is NAN, JSI_UNKNOWN or null, never 0. None of this is for maps, which
 * run on several threads. */
#pragma once

#include "aggregate/run/job.h"

#include <math.h>

/* The views that show only the worst ranks or pairs ask for a brief result, which leaves out the lists that have a row
 * for each. */
typedef enum { JSI_BRIEF, JSI_WHOLE } jsi_extent;

/* An int64_t in a result is a count or a rank that may be this. */
enum { JSI_UNKNOWN = -1 };

/* For a count that was summed or estimated as a double. */
static inline int64_t jsi_whole(double count) {
    return isnan(count) ? JSI_UNKNOWN : (int64_t)round(jsi_clamp(count, 0, 0x1p62));
}

/* One of the job's --events. */
typedef struct {
    const char *name;
    int64_t value;
} jsi_counter;

typedef JSI_ARRAY(jsi_counter) jsi_counters;

/* Both give the job what they are given, and return it. */
void *jsi_keep(const jsi_job *job, void *block);
jsi_rank_set jsi_keep_ranks(const jsi_job *job, jsi_rank_set ranks);

/* The table can still be read, but no longer changed or freed. */
void jsi_keep_table(const jsi_job *job, const jsi_table *table);

jsi_rank_set jsi_copy_ranks(const jsi_job *job, const jsi_rank_set *ranks);
jsi_rank_set jsi_join_ranks(const jsi_job *job, const jsi_rank_set *a, const jsi_rank_set *b);

#define JSI_RESULT(job, type) ((type *)jsi_keep(job, JSI_NEW(type, 1)))

/* Points `result` to the job's one result of `function`, and is true if that is new and has yet to be made. */
#define JSI_IS_NEW_RESULT(job, result, function)                                                                       \
    jsi_is_new_result(job, (void **)&(result), sizeof *(result), (uintptr_t)(function))
bool jsi_is_new_result(const jsi_job *job, void **result, size_t size, uintptr_t owner);

/* For a result that holds memory of its own. */
static inline void jsi_release_at_close(const jsi_job *job, void (*release)(void *), void *thing) {
    JSI_PUSH(job->work->cleanups, (jsi_cleanup){release, thing});
}

/* Appends to a JSI_ARRAY of a result. */
#define JSI_APPEND(job, array, ...)                                                                                    \
    (jsi_make_room(job, &(array).items, &(array).capacity, (array).count + 1, sizeof(__typeof__(*(array).items))),     \
     (array).items[(array).count++] = (__VA_ARGS__))

/* Makes a JSI_ARRAY of a table's rows, and leaves the table empty. */
#define JSI_TAKE_ROWS(job, array, table)                                                                               \
    ((array).count = (array).capacity = (table).count, (array).items = jsi_take_rows(job, &(table)))

/* Sorts by a member that is a double: the largest first, and NAN last. Ties keep their order. */
#define JSI_SORT_WORST_FIRST(array, member)                                                                            \
    ((array).count ? jsi_sort_worst_first((array).items, (array).count, sizeof *(array).items, &(array).items->member) \
                   : (void)0)

void *jsi_take_rows(const jsi_job *job, jsi_table *table);
void jsi_make_room(const jsi_job *job, void *items, size_t *capacity, size_t wanted, size_t item_bytes);
void jsi_sort_worst_first(void *items, size_t count, size_t item_bytes, const double *first_value);

/* For the code between passes; a map uses jsi_stream_remark. A warning that is already there is not repeated. */
void jsi_warn(const jsi_job *job, jsi_warning warning);
#define JSI_WARN(job, ...) jsi_warn(job, (jsi_warning){.kind = JSI_WARN_##__VA_ARGS__})

/* Frees the set. An empty one gives no warning. */
void jsi_warn_of_ranks(const jsi_job *job, jsi_warning_kind kind, jsi_rank_set *ranks);

/* The ranks that a list with a row for each should have: those in scope, with or without data. */
jsi_rank_set jsi_listed_ranks(const jsi_job *job);
