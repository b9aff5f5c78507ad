/* The one table of jsirun's options. It drives flags, variables, --help and the settings read inside the job. */
#pragma once

#include "base/rank_set.h"

#include <limits.h>

typedef enum { JSI_STRIDE, JSI_RANDOM, JSI_ROTATE, JSI_SIMILAR } jsi_policy;

typedef struct {
    char out[PATH_MAX];
    double rank_share; /* where `listed_ranks` is empty */
    jsi_rank_set listed_ranks;
    jsi_policy policy;
    uint64_t seed, period_ns;
    uint64_t window_ns, interval_ns; /* equal for `all` */
    bool promote, full, backtrace;
    bool memory, gpu;
    bool start_stopped, critical_path;
    bool openmp, report, keep_symbols, keep_arguments;
    double budget; /* 0 is off */
    char events[1024];
    char trigger[256];
    uint64_t trigger_count;
    uint64_t max_size_bytes;
} jsi_settings;

typedef enum {
    JSI_OPTION_OUT,
    JSI_OPTION_RANKS,
    JSI_OPTION_SELECT,
    JSI_OPTION_SEED,
    JSI_OPTION_PERIOD,
    JSI_OPTION_WINDOW,
    JSI_OPTION_PROMOTE,
    JSI_OPTION_BUDGET,
    JSI_OPTION_FULL,
    JSI_OPTION_BACKTRACE,
    JSI_OPTION_EVENTS,
    JSI_OPTION_TRIGGER,
    JSI_OPTION_MEMORY,
    JSI_OPTION_GPU,
    JSI_OPTION_START_STOPPED,
    JSI_OPTION_CRITICAL_PATH,
    JSI_OPTION_OPENMP,
    JSI_OPTION_MAX_SIZE,
    JSI_OPTION_REPORT,
    JSI_OPTION_KEEP_SYMBOLS,
    JSI_OPTION_KEEP_ARGUMENTS,
    JSI_OPTION_COUNT
} jsi_option_id;

typedef struct {
    const char *flag, *variable;
    const char *value_name; /* null for a switch */
    const char *fallback;   /* the default */
    const char *under_full; /* the default with --full, where that differs */
    const char *example, *help;
    bool (*parse)(const char *text, jsi_settings *settings, jsi_error *error); /* null for a switch */
    size_t switch_offset;                                                      /* in jsi_settings */
    bool needs_jsirun; /* a job that only has the site's variables cannot have it */
} jsi_option;

extern const jsi_option jsi_options[JSI_OPTION_COUNT];

/* What the user gave for an option, and the flag or variable they gave it with. */
typedef struct {
    const char *text, *name;
} jsi_given;

/* Fills the entries that have no text yet from their variables. An empty variable is an unset one. */
void jsi_given_from_variables(jsi_given given[JSI_OPTION_COUNT]);

/* The text that counts for an option: what was given, or else its default. */
const char *jsi_option_text(const jsi_given given[JSI_OPTION_COUNT], jsi_option_id option, bool full);

/* On success the caller owns the settings. The error names the option and shows a correct example. */
bool jsi_settings_parse(const jsi_given given[JSI_OPTION_COUNT], jsi_settings *settings, jsi_error *error);
void jsi_settings_free(jsi_settings *settings);
