#include "aggregate/store/store.h"

#include "aggregate/hang/states.h"
#include "aggregate/open/open.h"
#include "aggregate/store/cache.h"
#include "aggregate/store/owner.h"
#include "aggregate/store/runs.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <pwd.h>
#include <unistd.h>

/* A job that has not ended in order may only be suspended, or behind a stalled file system, for this long. */
static const uint64_t MAY_GO_ON_NS = 7 * 86400 * JSI_S;
/* Opening a run takes as long as reading this much. */
static const uint64_t OPENING_BYTES = 2 << 20;

typedef struct {
    jsi_store *store;
    const jsi_store_filter *filter;
    jsi_verdict_writer *add_verdict;
    uid_t uid;
    uint64_t now_unix_ns, opened_bytes;
    jsi_cache cache;
    jsi_map user_names;
} opening;

typedef struct {
    jsi_stored_run run;
    const char *path;
    jsi_run_files files;
    double changed_ns;
    jsi_verdict_writer *add_verdict;
} new_run;

void jsi_describe_run(const char *path, jsi_verdict_writer *add_verdict, jsi_buffer *out) {
    jsi_workers workers = jsi_workers_of_threads(0);
    jsi_scope scope = {.leaves_no_index = true};
    jsi_job *job = jsi_job_open(path, &scope, &workers, &(jsi_error){""});
    if (job) jsi_describe_job(job, add_verdict, out);
    jsi_job_close(job);
}

static void describe(const void *context, jsi_buffer *out) {
    const new_run *run = context;
    jsi_describe_run(run->path, run->add_verdict, out);
}

static void read_kept_row(const new_run *run, jsi_buffer *out) {
    char *path = jsi_new_text("%s/" JSI_ROW_NAME, run->path);
    struct stat about;
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    free(path);
    if (file < 0) return;
    if (fstat(file, &about) == 0 && about.st_uid == run->files.folder.st_uid && about.st_size <= JSI_MAX_ROW_BYTES &&
        jsi_buffer_room(out, (size_t)about.st_size) && read(file, out->items, (size_t)about.st_size) == about.st_size)
        out->count = (size_t)about.st_size;
    close(file);
}

static const char *user_name(opening *at, uint32_t uid) {
    char *name = jsi_map_find(&at->user_names, uid);
    if (name) return name;
    const struct passwd *user = getpwuid(uid);
    name = jsi_keep(at->store->memory, user ? jsi_copy_text(user->pw_name) : jsi_new_text("%u", uid));
    jsi_map_keep(&at->user_names, uid, name);
    return name;
}

/* PBS adds its server's name. */
static bool is_job(const char *id, const char *wanted) {
    return id && jsi_starts_with(id, wanted) && (!id[strlen(wanted)] || id[strlen(wanted)] == '.');
}

static bool ran_on(const jsi_job_row *row, const char *pattern) {
    jsi_row_host host;
    for (jsi_cursor hosts = row->hosts; jsi_next_row_host(&hosts, &host);)
        if (fnmatch(pattern, host.name, FNM_CASEFOLD) == 0) return true;
    return false;
}

static bool is_chosen(const jsi_store_filter *filter, const jsi_job_row *row) {
    return (!filter->job_id || is_job(row->job_id, filter->job_id)) &&
           (!filter->program || fnmatch(filter->program, row->program, FNM_CASEFOLD) == 0) &&
           row->start_unix_ns + (uint64_t)row->wall_ns >= filter->since_unix_ns &&
           (!filter->before_unix_ns || row->start_unix_ns < filter->before_unix_ns) &&
           (!filter->host || ran_on(row, filter->host));
}

static void add_row(opening *at, const jsi_cached_run *run) {
    jsi_store *store = at->store;
    jsi_job_row row = jsi_read_row(run->row, run->row_bytes);
    if ((at->uid != (uid_t)-1 && run->uid != at->uid) || (row.state && !is_chosen(at->filter, &row))) return;
    row.run = jsi_keep(store->memory, jsi_new_text("%s/%s", store->path, run->name));
    row.user = user_name(at, run->uid);
    row.uid = run->uid;
    row.size_bytes = run->size_bytes;
    row.changed_unix_ns = run->changed_unix_ns;
    row.pruned = run->pruned;
    if (row.state)
        JSI_APPEND(store->memory, store->jobs, row);
    else
        JSI_APPEND(store->memory, store->unreadable, row);
}

static bool may_be_chosen(opening *at, const new_run *run) {
    const jsi_store_filter *filter = at->filter;
    if (filter->most_bytes && at->opened_bytes >= filter->most_bytes) return false;
    if (!run->files.has_data || (!filter->job_id && !filter->rank_count)) return true;
    jsi_run_head head = jsi_read_run_head(run->path);
    return (!filter->job_id || is_job(head.job_id, filter->job_id)) &&
           (!filter->rank_count || head.rank_count == filter->rank_count) &&
           (!filter->most_bytes || (at->opened_bytes += OPENING_BYTES + run->files.size_bytes) <= filter->most_bytes);
}

static void index_run(opening *at, const new_run *run) {
    const jsi_run_files *files = &run->files;
    jsi_buffer row = {0};
    if (files->is_plain && files->has_row)
        read_kept_row(run, &row);
    else if (files->is_plain)
        jsi_do_as_owner(&files->folder, files->size_bytes, describe, run, &row);
    jsi_row_state state = jsi_read_row(jsi_keep(at->store->memory, row.items), row.count).state;
    bool may_go_on = files->changed_unix_ns + MAY_GO_ON_NS > at->now_unix_ns;
    jsi_cached_run made = {
        run->run.name,
        run->run.inode,
        state == JSI_ROW_RUNNING ? 0 : files->stamp,
        files->size_bytes,
        files->changed_unix_ns,
        files->folder.st_uid,
        state && (files->has_row || !may_go_on ||
                  (state == JSI_ROW_FINISHED && files->changed_unix_ns + JSI_LONGEST_SILENCE_NS < at->now_unix_ns)),
        !files->has_data,
        row.items,
        .row_bytes = row.count};
    jsi_cache_put(&at->cache, &made);
    add_row(at, &made);
}

static void take_runs(opening *at, const jsi_stored_runs *runs) {
    const jsi_job *memory = at->store->memory;
    JSI_ARRAY(new_run) fresh = {0};
    JSI_EACH (run, *runs) {
        jsi_cached_run *known = jsi_map_find(&at->cache.runs, jsi_hash_text(run->name, 0));
        if (known) known->is_present = true;
        if (known && known->inode != run->inode) known = NULL;
        if (known && known->is_final && (known->pruned || !at->filter->checks_files)) {
            add_row(at, known);
            continue;
        }
        new_run seen = {*run, jsi_keep(memory, jsi_new_text("%s/%s", at->store->path, run->name)),
                        .add_verdict = at->add_verdict};
        if (!jsi_look_at_run(seen.path, &seen.files) || !(seen.files.has_data || seen.files.has_row)) continue;
        seen.changed_ns = (double)seen.files.changed_unix_ns;
        if (known && known->stamp == seen.files.stamp)
            add_row(at, known);
        else
            JSI_PUSH(fresh, seen);
    }
    JSI_SORT_WORST_FIRST(fresh, changed_ns);
    JSI_EACH (run, fresh) {
        if (may_be_chosen(at, run)) index_run(at, run);
        if (memory->workers->progress)
            memory->workers->progress("Indexing", (double)(run - fresh.items + 1) / (double)fresh.count);
    }
    free(fresh.items);
}

static int newest_first(const void *left, const void *right) {
    const jsi_job_row *a = left, *b = right;
    return a->start_unix_ns != b->start_unix_ns ? JSI_ORDER(b->start_unix_ns, a->start_unix_ns)
                                                : strcmp(b->run, a->run);
}

static bool find_user(const char *name, uid_t *uid, jsi_error *error) {
    uint64_t number = (uid_t)-1;
    const struct passwd *user = name ? getpwnam(name) : NULL;
    if (name && !user && (!jsi_parse_whole(name, &number, NULL) || number >= (uid_t)-1))
        return jsi_fail(error, "--user: there is no user '%.100s'", name);
    return *uid = user ? user->pw_uid : (uid_t)number, true;
}

const jsi_store *jsi_open_store(const jsi_job *memory, const char *path, const jsi_store_filter *filter,
                                jsi_verdict_writer *add_verdict, jsi_error *error) {
    opening at = {JSI_RESULT(memory, jsi_store), filter, add_verdict, .now_unix_ns = jsi_clock_ns(CLOCK_REALTIME)};
    jsi_stored_runs runs = {0};
    jsi_run_files own;
    char *trimmed = jsi_keep(memory, jsi_copy_text(path));
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';) trimmed[--length] = '\0';
    *at.store = (jsi_store){.memory = memory, .path = trimmed};
    if (!find_user(filter->user, &at.uid, error) || !jsi_list_runs(memory, path, at.uid, &runs, error)) return NULL;
    if (!runs.count && jsi_look_at_run(path, &own) && own.has_data)
        return jsi_fail(error, "'%s' is one run. Name the folder above it", path), NULL;
    at.cache = jsi_cache_open(memory, path);
    take_runs(&at, &runs);
    jsi_cache_close(&at.cache, !filter->user);
    jsi_map_free(&at.user_names);
    JSI_SORT(at.store->jobs, newest_first);
    return at.store;
}
