/* Which of a store's jobs a command is about. */
#pragma once

#include "aggregate/store/store.h"
#include "report/command.h"

/* The first options of a command that takes a store, in this order. */
enum { JSI_CHOICE_PROGRAM, JSI_CHOICE_HOST, JSI_CHOICE_SINCE, JSI_CHOICE_BEFORE, JSI_CHOICE_OPTIONS };

#define JSI_CHOICE_OPTION_ROWS                                                                                         \
    {"--program", JSI_TAKES_TEXT, "PATTERN", "'lmp*'", .help = "Only jobs of such a program."},                        \
        {"--host", JSI_TAKES_TEXT, "PATTERN", "node17", .help = "Only jobs that ran on such a host."},                 \
        {"--since", JSI_TAKES_DATE, "WHEN", "7d", .help = "Only jobs since a date, or since so long ago."}, {          \
        "--before", JSI_TAKES_DATE, "WHEN", "2030-01-31", .help = "Only jobs that began before then."                  \
    }

/* Heeds those, --user and --job. */
const jsi_store *jsi_open_chosen_jobs(const jsi_query *query, jsi_error *error);

/* Opens it, and warns of the runs that cannot be read. */
const jsi_store *jsi_open_filtered_store(const jsi_query *query, jsi_store_filter filter, jsi_error *error);

/* The folder of the newest run that --job and --user choose in the query's store. With `may_become_owner` an
 * administrator's process takes the rights of that run's owner. */
const char *jsi_find_chosen_run(const jsi_query *query, bool may_become_owner, jsi_error *error);
