/* What a report may have to say about its data. report/view/warnings.c has the words. */
#pragma once

#include "base/rank_set.h"

typedef enum {
    JSI_WARN_MORE, /* there was no room for further ones */
    JSI_WARN_TEXT, /* an error that did not stop the report, or a note of the recorder's */

    /* The run */
    JSI_WARN_FOREIGN_RANKS,
    JSI_WARN_REPEATED_RANKS,
    JSI_WARN_UNLISTED_RANKS,
    JSI_WARN_MISSING_RANKS,
    JSI_WARN_RANKS_NOT_IN_JOB,
    JSI_WARN_LOST_CHUNKS,
    JSI_WARN_ABORTED,
    JSI_WARN_SIGNALLED,
    JSI_WARN_EXIT_STATUS,
    JSI_WARN_NO_ENDING,
    JSI_WARN_NO_LAST_CHUNK,
    JSI_WARN_DAMAGED_CHUNK,
    JSI_WARN_MALFORMED_CHUNK,
    JSI_WARN_TIMING_THINNED,
    JSI_WARN_DETAIL_THINNED,
    JSI_WARN_SAMPLES_DROPPED,
    JSI_WARN_EVENTS_DROPPED,
    JSI_WARN_BINARY_ABSENT,  /* the text is its path */
    JSI_WARN_BINARY_CHANGED, /* likewise */

    /* The analyses */
    JSI_WARN_UNSAMPLED_COMPUTING, /* the number is its share */
    JSI_WARN_LOW_COVERAGE,
    JSI_WARN_UNEQUAL_RUNS, /* the numbers are this run's ranks and the other's */
    JSI_WARN_HANG_WITHOUT_ALL_RANKS,
    JSI_WARN_STALE_STATE,
    JSI_WARN_ALLOCATIONS_CUT,
    JSI_WARN_CALLING_THREADS,
    JSI_WARN_OPENMP_OFF,
    JSI_WARN_NO_CONSTRUCTS,
    JSI_WARN_OPENMP_OVERSUBSCRIBED,
    JSI_WARN_DEVICE_UNTIMED,
    JSI_WARN_DEVICE_NAMES_LOST,
    JSI_WARN_PATH_NEEDS_ALL_RANKS,
    JSI_WARN_PATH_MISSED, /* the numbers are the messages missed, and all */
    JSI_WARN_PATH_INTERPOLATED,
    JSI_WARN_PATH_ACROSS_STOPS,
    JSI_WARN_UNMATCHED_ENDS, /* the number says how many */
    JSI_WARN_EARLY_RECEIVES, /* likewise */
    JSI_WARN_NOTHING_TRACED,
    JSI_WARNING_KINDS
} jsi_warning_kind;

typedef struct {
    jsi_warning_kind kind;
    const char *text;
    double number, other_number;
    jsi_rank_set ranks; /* empty where it is about the whole job */
} jsi_warning;

typedef JSI_ARRAY(jsi_warning) jsi_warnings;
