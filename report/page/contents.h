/* What the page shows: the results of the other commands, cut to a size that does not grow with the job. */
#pragma once

#include "report/command.h"

/* Each result under its command's name, with its finding as `lead`, and `map`, `ranks` and `warnings`.
 * Lists of ranks become texts, and a list that was cut has its full length under its key and `_count`. */
json_t *jsi_page_of_run(jsi_job *job);

/* The same with only these commands, of which the last is null, and `warnings`. Null where one of them fails. */
json_t *jsi_page_of_commands(const jsi_command *const *commands, jsi_query *query, jsi_error *error);
