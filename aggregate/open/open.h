/* Opens a measurement: finds its files, ranks and hosts, and puts them on one time axis. */
#pragma once

#include "aggregate/run/job.h"

/* Null where nothing can be read, or nothing is in scope. The scope and the workers must outlive the job. */
jsi_job *jsi_job_open(const char *measurement, const jsi_scope *scope, const jsi_workers *workers, jsi_error *error);

/* One without a run, to own the results and warnings that are about no single job. */
jsi_job *jsi_job_new(const jsi_scope *scope, const jsi_workers *workers);

/* Also frees all results that were made of it. */
void jsi_job_close(jsi_job *job);
