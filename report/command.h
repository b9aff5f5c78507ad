/* A command of jsireport. Each is defined in a file of its own, and has a row in JSI_COMMANDS. */
#pragma once

#include "report/view/fields.h"

/* In the order of --help. `X(name)` stands for `const jsi_command jsi_name_command`. */
#define JSI_COMMANDS(X)                                                                                                \
    X(summary)                                                                                                         \
    X(anomalies)                                                                                                       \
    X(variance)                                                                                                        \
    X(hotspots)                                                                                                        \
    X(calltree)                                                                                                        \
    X(io)                                                                                                              \
    X(comm)                                                                                                            \
    X(structure)                                                                                                       \
    X(waits)                                                                                                           \
    X(efficiency)                                                                                                      \
    X(status)                                                                                                          \
    X(memory)                                                                                                          \
    X(kernels)                                                                                                         \
    X(regions)                                                                                                         \
    X(locks)                                                                                                           \
    X(diff)                                                                                                            \
    X(scaling)                                                                                                         \
    X(trace)                                                                                                           \
    X(jobs)                                                                                                            \
    X(hosts)                                                                                                           \
    X(prune)                                                                                                           \
    X(html)                                                                                                            \
    X(export)                                                                                                          \
    /* end of the commands */

enum { JSI_EXIT_REPORTED, JSI_EXIT_UNREADABLE, JSI_EXIT_USAGE, JSI_EXIT_FINDINGS };
enum { JSI_MAX_OWN_OPTIONS = 6 };

typedef enum {
    JSI_TAKES_NOTHING,
    JSI_TAKES_TEXT,
    JSI_TAKES_TIME,
    JSI_TAKES_SHARE,
    JSI_TAKES_WHOLE,
    JSI_TAKES_SIZE,
    JSI_TAKES_DATE
} jsi_value_kind;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are in the order in which a row reads best */
typedef struct {
    const char *flag; /* such as `--fail-on` */
    jsi_value_kind takes;
    const char *value_name; /* null for a switch */
    const char *example, *help;
    const char *short_flag; /* such as `-o`, or null */
    bool required;
} jsi_report_option;

/* What the user gave for an option, already checked. */
typedef struct {
    const char *text;   /* null where the option was not given */
    uint64_t ns, whole; /* a date is in Unix nanoseconds, and a size a whole number */
    double share;
    bool on;
} jsi_value;

typedef struct {
    jsi_job **jobs;
    size_t job_count;
    const char *format; /* spelt as in the command's list */
    jsi_extent extent;
    jsi_value values[JSI_MAX_OWN_OPTIONS]; /* in the order of the command's options */
    int exit_status;                       /* `run` may change it */
    bool goes_on;                          /* `run` sets it to have the report made again in a while */
    const char *store;                     /* the operand, where that is one */
    const char *job_id, *user;             /* --job and --user, or null */
    const jsi_job *memory;                 /* for what is about no single job */
} jsi_query;

typedef struct {
    const char *name, *help;
    /* The result's struct, or null with an error. With --mpi every process calls it, so a command that writes files
     * looks at its job's `workers->process`. The three views after it get that struct. */
    const void *(*run)(jsi_query *query, jsi_error *error);
    /* Its fields, for JSON, CSV and the page. */
    void (*describe)(json_t *out, const void *result);
    /* The text: first the finding, with which the page's section also begins; then the evidence and what to try. */
    void (*print_lead)(FILE *out, const void *result);
    void (*print_details)(FILE *out, const void *result); /* may be null */
    const char *csv_list; /* the key of the list that CSV shows unless --list names another */
    jsi_report_option options[JSI_MAX_OWN_OPTIONS];
    /* Null for a report. A command that writes files lists its formats here, the default first and null last; its
     * result is then always shown as text, and needs no `describe`. */
    const char *const *formats;
    /* For a report that has more than text, JSON and CSV, with null last. */
    const char *const *further_formats;
    void (*print_further)(FILE *out, const char *format, const void *result);
    /* Left out for a command that takes one measurement. */
    const char *operands;
    size_t min_runs, max_runs;
    bool takes_region;        /* its analysis heeds the scope's */
    bool takes_store;         /* and opens no job */
    bool takes_site_store;    /* in place of a run, unless --job or --user chooses one */
    bool is_for_running_jobs; /* so what they lack is no news */
} jsi_command;

#define JSI_DECLARE_COMMAND(name) extern const jsi_command jsi_##name##_command;
JSI_COMMANDS(JSI_DECLARE_COMMAND)
