#include "aggregate/store/prune.h"

#include "aggregate/hang/states.h"
#include "aggregate/run/index.h"
#include "aggregate/store/owner.h"
#include "aggregate/store/runs.h"
#include "base/clock.h"
#include "base/file_system.h"
#include "base/folder.h"
#include "base/text.h"
#include "format/request.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Locks may not reach across hosts, and there a job without an ending may be suspended for this long. */
static const uint64_t SUSPENDED_NS = 7 * 86400 * JSI_S;

typedef struct {
    const jsi_job_row *row;
    double age_ns;
} candidate;

static bool keep_row(int folder, const jsi_job_row *row) {
    const char *draft = "." JSI_ROW_NAME;
    JSI_ARRAY(jsi_row_host) hosts = {0};
    jsi_row_host host;
    for (jsi_cursor rest = row->hosts; jsi_next_row_host(&rest, &host);) JSI_PUSH(hosts, host);
    jsi_job_row kept = *row;
    jsi_buffer bytes = {0};
    kept.host_count = (uint32_t)hosts.count;
    jsi_write_row(&bytes, &kept, hosts.items);
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    bool written = file >= 0 && write(file, bytes.items, bytes.count) == (ssize_t)bytes.count && fsync(file) == 0;
    if (file >= 0) close(file);
    free(bytes.items);
    free(hosts.items);
    return written && renameat(folder, draft, folder, JSI_ROW_NAME) == 0;
}

/* Says a byte if it has worked. */
static void prune_run(const void *context, jsi_buffer *out) {
    const jsi_job_row *row = context;
    jsi_folder listing;
    if (!jsi_folder_open(&listing, row->run)) return;
    bool done = !row->state || keep_row(listing.file, row), is_safe = done;
    for (const char *name; (name = jsi_folder_next(&listing));)
        if (is_safe &&
            (jsi_ends_with(name, JSI_LOG_SUFFIX) || jsi_is_tail_file(name) || jsi_ends_with(name, JSI_PLACE_SUFFIX) ||
             !strcmp(name, JSI_INDEX_NAME) || !strcmp(name, JSI_REQUEST_NAME) || !strcmp(name, "groups")))
            done &= unlinkat(listing.file, name, 0) == 0;
    if (!row->state) rmdir(row->run);
    if (done) jsi_put_varint(out, 1);
}

static bool may_be_running(const jsi_job_row *row, uint64_t now_unix_ns) {
    if (row->state == JSI_ROW_RUNNING || jsi_is_being_written(row->run)) return true;
    if (row->state == JSI_ROW_FINISHED) return false;
    return row->changed_unix_ns + (jsi_path_is_on_this_host(row->run) ? JSI_SILENCE_NS : SUSPENDED_NS) > now_unix_ns;
}

static bool remove_data(const jsi_job_row *row) {
    jsi_run_files files;
    jsi_buffer answer = {0};
    if (jsi_look_at_run(row->run, &files)) jsi_do_as_owner(&files.folder, 0, prune_run, row, &answer);
    free(answer.items);
    return answer.count;
}

/* A run cannot put its end off beyond the last change to its files. */
static candidate candidate_of(const jsi_job_row *row, uint64_t now_unix_ns) {
    uint64_t end_ns = row->state ? row->start_unix_ns + (uint64_t)row->wall_ns : UINT64_MAX;
    return (candidate){row, (double)jsi_minus_or_zero(now_unix_ns, JSI_MIN(end_ns, row->changed_unix_ns))};
}

const jsi_pruning *jsi_prune(const jsi_store *store, const jsi_prune_limits *limits) {
    const jsi_job *memory = store->memory;
    jsi_pruning *result = JSI_RESULT(memory, jsi_pruning);
    JSI_ARRAY(candidate) all = {0};
    uint64_t now_unix_ns = jsi_clock_ns(CLOCK_REALTIME);
    *result = (jsi_pruning){store, .dry_run = limits->dry_run};
    JSI_EACH (row, store->jobs) JSI_PUSH(all, candidate_of(row, now_unix_ns));
    JSI_EACH (row, store->unreadable) JSI_PUSH(all, candidate_of(row, now_unix_ns));
    JSI_KEEP_IF(each, all, !each->row->pruned);
    JSI_EACH (each, all) result->left_bytes += each->row->size_bytes;
    JSI_SORT_WORST_FIRST(all, age_ns);
    JSI_EACH (each, all) {
        if (each->age_ns < (double)limits->older_than_ns && result->left_bytes <= limits->max_size_bytes) break;
        if (may_be_running(each->row, now_unix_ns)) {
            JSI_APPEND(memory, result->running, each->row);
        } else if (!limits->dry_run && !remove_data(each->row)) {
            JSI_APPEND(memory, result->failed, each->row);
        } else {
            JSI_APPEND(memory, result->pruned, each->row);
            result->freed_bytes += each->row->size_bytes;
            result->left_bytes -= each->row->size_bytes;
        }
    }
    free(all.items);
    return result;
}
