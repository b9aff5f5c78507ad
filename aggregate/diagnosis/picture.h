/* A small map of ranks by time, with the culprits and a few other ranks. */
#pragma once

#include "aggregate/diagnosis/findings.h"

/* `{start_s, end_s, rows: [{rank, host, cells}]}`, where `cells` has a character for each step: `#` much slower, `+`
 * slower, `~` waiting longer, `.` as usual, and a space for no data. The findings come with the worst first. */
json_t *jsi_picture(jsi_job *job, const jsi_peers *peers, jsi_examined *work, const jsi_findings *findings);
