/* Many runs: a folder of them, or of users' folders of them. Only runs that are new or have changed are opened. */
#pragma once

#include "aggregate/store/describe.h"

/* Null and 0 choose all. */
typedef struct {
    const char *user; /* a name or a number */
    const char *job_id;
    const char *program, *host; /* patterns */
    uint64_t since_unix_ns, before_unix_ns;
    uint32_t rank_count;
    uint64_t most_bytes; /* of new runs to open, the newest first; the rest are left out */
    bool checks_files;   /* also those of runs that have ended */
} jsi_store_filter;

typedef struct {
    const jsi_job *memory; /* has no run, and owns all that is made of the store */
    const char *path;
    JSI_ARRAY(jsi_job_row) jobs;       /* the newest first */
    JSI_ARRAY(jsi_job_row) unreadable; /* with only what their folders say */
} jsi_store;

/* It belongs to `memory`. */
const jsi_store *jsi_open_store(const jsi_job *memory, const char *path, const jsi_store_filter *filter,
                                jsi_verdict_writer *add_verdict, jsi_error *error);

/* Appends the row of the run in that folder, or nothing if it cannot be read. */
void jsi_describe_run(const char *path, jsi_verdict_writer *add_verdict, jsi_buffer *out);
