/* The runs in a store, and what can be learnt of one without opening it. Nothing here follows a link. */
#pragma once

#include "aggregate/run/result.h"

#include <sys/stat.h>

typedef struct {
    const char *name; /* its path from the store on */
    uint64_t inode;
} jsi_stored_run;

typedef JSI_ARRAY(jsi_stored_run) jsi_stored_runs;

/* Those in the folder itself, and in each user's that the caller may read. `uid` is one user's, or -1. */
bool jsi_list_runs(const jsi_job *memory, const char *store, uid_t uid, jsi_stored_runs *runs, jsi_error *error);

/* Whether a folder has users' folders, and no run of its own. */
bool jsi_is_site_store(const char *path);

typedef struct {
    struct stat folder;
    uint64_t stamp; /* changes with any of its files */
    uint64_t size_bytes, changed_unix_ns;
    bool has_data, has_row;
    bool is_plain; /* all of its files are regular ones, and the folder's owner's */
} jsi_run_files;

/* False for what is no folder. */
bool jsi_look_at_run(const char *path, jsi_run_files *files);

/* Whether a writer holds one of its logs. */
bool jsi_is_being_written(const char *path);

/* From the first chunks of a few hosts. */
typedef struct {
    uint32_t rank_count;
    char job_id[64];
} jsi_run_head;

jsi_run_head jsi_read_run_head(const char *path);
