/* Makes the row of a job. */
#pragma once

#include "aggregate/diagnosis/anomalies.h"
#include "aggregate/store/row.h"

/* Gives the row its verdict and headline, whose words are not the analysis' to choose. */
typedef void jsi_verdict_writer(const jsi_anomalies *found, jsi_job_row *row);

/* Appends the row's bytes. The job's workers are one process. */
void jsi_describe_job(const jsi_job *job, jsi_verdict_writer *add_verdict, jsi_buffer *out);

/* The row's `work`. */
uint64_t jsi_work_of(const jsi_job *job);
