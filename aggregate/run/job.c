#include "aggregate/run/job.h"

#include "aggregate/run/clocks.h"
#include "aggregate/run/engine.h"
#include "aggregate/run/index.h"
#include "aggregate/run/survey.h"
#include "aggregate/run/warnings.h"
#include "aggregate/symbols/symbols.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* A chunk can claim millions of ranks, so those without data get rows only in proportion to those with. */
enum { ROWS_PER_RANK = 16, ROWS_ANYWAY = 4096 };

typedef struct {
    uint64_t key, value;
} attribute_row;

/* The first process lists the files for all, so that they agree even while the job writes. The list is the time,
 * the run's folder and the files, or else the time, an empty folder and the error. */
static jsi_buffer list_files(const char *measurement, const jsi_workers *workers) {
    jsi_buffer list = {0};
    if (workers->process == 0) {
        char *folder = NULL;
        jsi_texts files = {0};
        jsi_error error;
        jsi_put_varint(&list, jsi_clock_ns(CLOCK_REALTIME));
        bool found = jsi_find_run(measurement, &folder, &files, &error);
        jsi_put_block(&list, found ? folder : "", found ? strlen(folder) + 1 : 1);
        if (!found) jsi_put_block(&list, error.text, strlen(error.text) + 1);
        JSI_EACH (name, files) jsi_put_block(&list, *name, strlen(*name) + 1);
        free(folder);
        jsi_texts_free(&files);
    }
    jsi_workers_gather(workers, &list);
    return list;
}

static const char *next_text(jsi_cursor *in) {
    jsi_cursor block = jsi_get_block(in);
    return jsi_cursor_left(&block) ? (const char *)block.at : "";
}

static bool find_sources(jsi_job *job, const char *measurement, jsi_error *error) {
    jsi_buffer list = list_files(measurement, job->workers);
    jsi_cursor in = jsi_cursor_over(list.items, list.count);
    job->opened_unix_ns = jsi_get_varint(&in);
    job->folder = jsi_copy_text(next_text(&in));
    job->folder_was_named = strcmp(job->folder, measurement) == 0;
    bool found = *job->folder || jsi_fail(error, "%s", next_text(&in));
    for (const char *previous = NULL; found && jsi_cursor_left(&in);) {
        const char *name = next_text(&in);
        if (!previous || !jsi_files_belong_together(previous, name))
            JSI_PUSH(job->sources, (jsi_source){.stored.lock = PTHREAD_MUTEX_INITIALIZER});
        jsi_source *source = &job->sources.items[job->sources.count - 1];
        JSI_PUSH(source->paths, jsi_new_text("%s/%s", job->folder, name));
        previous = name;
    }
    free(list.items);
    return found;
}

/* A report on the whole run checks every byte, so only a narrow one takes the index's word. */
static bool find_ranks(jsi_job *job, jsi_error *error) {
    jsi_index index = jsi_index_open(job);
    bool narrow = jsi_scope_is_narrow(job->scope), found = narrow && jsi_index_recall(&index, job);
    if (!found && jsi_survey(job, error)) {
        found = true;
        index.base_unix_ns = jsi_compare_clocks(job);
        if (!job->scope->leaves_no_index) jsi_index_keep(&index, job);
    }
    /* Marks come from ranks in and out of scope. The passes that follow remark on those in it. */
    if (narrow) jsi_table_clear(&job->remarks);
    if (found) jsi_align_clocks(job, index.base_unix_ns);
    jsi_index_close(&index);
    return found;
}

static bool apply_scope(jsi_job *job, jsi_error *error) {
    const jsi_scope *scope = job->scope;
    size_t in_scope = 0;
    JSI_EACH (rank, job->ranks) {
        rank->in_scope = jsi_scope_has_rank(scope, rank->rank);
        in_scope += rank->in_scope;
    }
    job->from_ns = scope->from_ns;
    job->until_ns = scope->until_ns ? JSI_MIN(scope->until_ns, job->end_ns) : job->end_ns;
    if (!in_scope)
        return jsi_fail(error, "--ranks %s: '%s' has no data from these. The job had ranks 0 to %u",
                        jsi_rank_set_label(&scope->ranks).text, job->folder, job->rank_count - 1);
    if (scope->from_ns && scope->from_ns >= job->until_ns)
        return jsi_fail(error, "--from %s: the data in '%s' end at %s",
                        jsi_time_label(jsi_seconds((double)scope->from_ns)).text, job->folder,
                        jsi_time_label(jsi_seconds((double)job->end_ns)).text);
    return true;
}

static bool is_that_rank(const jsi_rank *rank, const void *context) { return rank == context; }

static void list_attributes(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    const jsi_names *names = jsi_stream_names(stream);
    JSI_EACH_ROW (jsi_named_attribute, attribute, names->attributes) {
        attribute_row *row = jsi_table_row(out, attribute->key);
        row->value = jsi_stream_text_key(stream, jsi_names_text(names, attribute->value));
    }
}

static void read_attributes(jsi_job *job) {
    const jsi_rank *named = job->ranks.items;
    while (!named->host_key && named + 1 < job->ranks.items + job->ranks.count) named++;
    jsi_pass pass = {"Opening", 0, list_attributes, named, .takes = is_that_rank, .whole_run = true};
    jsi_run_pass(job, &pass, &job->attributes, 1);
}

jsi_job *jsi_job_open(const char *measurement, const jsi_scope *scope, const jsi_workers *workers, jsi_error *error) {
    jsi_job *job = JSI_NEW(jsi_job, 1);
    *job = (jsi_job){.scope = scope,
                     .workers = workers,
                     .catalog = jsi_catalog_new(),
                     .streams = JSI_NEW(jsi_stream, workers->threads),
                     .attributes = JSI_KEYED(attribute_row, jsi_keep_first),
                     .remarks = JSI_KEYED(jsi_remark, jsi_keep_first)};
    job->symbols = jsi_symbols_new(job);
    for (unsigned i = 0; i < workers->threads; i++) jsi_stream_init(&job->streams[i], job, i);
    if (find_sources(job, measurement, error) && find_ranks(job, error)) {
        read_attributes(job);
        if (apply_scope(job, error)) return job;
    }
    if (error) jsi_make_printable(error->text);
    jsi_job_close(job);
    return NULL;
}

void jsi_job_close(jsi_job *job) {
    if (!job) return;
    for (unsigned i = 0; i < job->workers->threads; i++) jsi_stream_free(&job->streams[i]);
    JSI_EACH (source, job->sources) jsi_source_free(source);
    jsi_symbols_free(job->symbols);
    jsi_catalog_free(job->catalog);
    jsi_table_free(&job->attributes);
    jsi_table_free(&job->remarks);
    jsi_texts_free(&job->warnings);
    free(job->streams);
    free(job->sources.items);
    free(job->ranks.items);
    free(job->hosts.items);
    free(job->folder);
    free(job);
}

static int by_rank(const void *wanted, const void *rank) {
    return JSI_ORDER(*(const uint32_t *)wanted, ((const jsi_rank *)rank)->rank);
}

const jsi_rank *jsi_job_rank(const jsi_job *job, uint32_t rank) {
    if (rank < job->ranks.count && job->ranks.items[rank].rank == rank) return &job->ranks.items[rank];
    return bsearch(&rank, job->ranks.items, job->ranks.count, sizeof *job->ranks.items, by_rank);
}

static void add_in_scope(jsi_rank_set *set, const jsi_scope *scope, uint32_t first, uint32_t last) {
    if (!scope->ranks.count) jsi_need(jsi_rank_set_add(set, first, last));
    JSI_EACH (range, scope->ranks)
        if (range->first <= last && range->last >= first)
            jsi_need(jsi_rank_set_add(set, JSI_MAX(first, range->first), JSI_MIN(last, range->last)));
}

jsi_rank_set jsi_missing_ranks(const jsi_job *job) {
    jsi_rank_set missing = {0};
    uint32_t expected = 0;
    for (size_t i = 0; i <= job->ranks.count; i++) {
        uint32_t next = i < job->ranks.count ? job->ranks.items[i].rank : job->rank_count;
        if (next > expected) add_in_scope(&missing, job->scope, expected, next - 1);
        expected = next + 1;
    }
    return missing;
}

jsi_rank_set jsi_listed_ranks(jsi_job *job) {
    jsi_rank_set listed = {0};
    add_in_scope(&listed, job->scope, 0, job->rank_count - 1);
    if (jsi_rank_set_size(&listed) <= ROWS_ANYWAY + ROWS_PER_RANK * job->ranks.count) return listed;
    jsi_warn(job, "most ranks have no data, and are not listed");
    listed.count = 0;
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope) jsi_need(jsi_rank_set_add(&listed, rank->rank, rank->rank));
    return listed;
}

const char *jsi_job_attribute(const jsi_job *job, const char *key) {
    const attribute_row *row = jsi_table_find(&job->attributes, jsi_hash_text(key, 0));
    return row ? jsi_job_text(job, row->value) : NULL;
}

bool jsi_job_ran_with(const jsi_job *job, const char *flag) {
    const char *text = jsi_job_attribute(job, flag);
    bool on = false;
    return text && jsi_parse_switch(text, &on, NULL) && on;
}

const char *jsi_job_counter(const jsi_job *job, size_t counter) {
    char key[sizeof JSI_KEY_COUNTER + 1];
    bool possible = counter < JSI_MAX_COUNTERS && jsi_print(key, sizeof key, JSI_KEY_COUNTER "%zu", counter);
    return possible ? jsi_job_attribute(job, key) : NULL;
}

bool jsi_job_switch_is_off(const jsi_job *job, const char *flag) {
    const char *text = jsi_job_attribute(job, flag);
    bool on;
    return text && jsi_parse_switch(text, &on, NULL) && !on;
}

const char *jsi_job_text(const jsi_job *job, uint64_t key) {
    const char *text = jsi_catalog_text(job->catalog, key);
    return text ? text : JSI_UNKNOWN_NAME;
}

bool jsi_all_ended_in_order(const jsi_job *job) {
    JSI_EACH (rank, job->ranks)
        if (!jsi_is_orderly(rank->ending)) return false;
    return true;
}

const char *jsi_ending_name(jsi_ending ending) {
    static const char *const names[JSI_ENDINGS] = {"unknown", "finalized", "exited", "aborted", "signalled"};
    return names[ending];
}
