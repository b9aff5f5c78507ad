/* The run's index: a file that keeps what opening a large run found, so that a report on a part of it opens only that
 * part. It is a cache, and counts only while the files are as they were: nothing that goes wrong with it is an error,
 * or changes a report.
 *
 * The file is the stamp, the head's size and checksum, the head with the ranks and hosts, and for each source a section
 * with the places of its chunks. */
#pragma once

#include "aggregate/run/job.h"

#define JSI_INDEX_NAME "jsi.index"

typedef struct {
    uint64_t stamp;        /* changes with any of the run's files, and with the version of this program */
    uint64_t run_bytes;    /* of all files */
    bool worth_keeping;    /* the run is large, and no longer written */
    jsi_buffer head;       /* empty unless the file's is sound and has this stamp */
    uint64_t base_unix_ns; /* from jsi_compare_clocks */
} jsi_index;

/* All processes of the workers call these three together. Open the index before any of the run's files is read. */
jsi_index jsi_index_open(const jsi_job *job);
/* Does the work of jsi_survey and jsi_compare_clocks, or is false and leaves the job as it was. */
bool jsi_index_recall(jsi_index *index, jsi_job *job);
/* Writes what those two found, unless it is there already, or they met damage. */
void jsi_index_keep(const jsi_index *index, const jsi_job *job);

void jsi_index_close(jsi_index *index);

/* Fills in a source's `chunks`, where jsi_index_recall left them for later. Any thread may call it. */
void jsi_index_fetch(const jsi_job *job, jsi_source *source);
