#include "aggregate/open/open.h"

#include "aggregate/open/clocks.h"
#include "aggregate/open/survey.h"
#include "aggregate/run/engine.h"
#include "aggregate/run/index.h"
#include "aggregate/symbols/symbols.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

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
    if (narrow) jsi_table_clear(&job->work->remarks);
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
        jsi_job_attribute_row *row = jsi_table_row(out, attribute->key);
        row->value = jsi_stream_text_key(stream, jsi_names_text(names, attribute->value));
    }
}

static void read_attributes(jsi_job *job) {
    const jsi_rank *named = job->ranks.items;
    while (!named->host_key && named + 1 < job->ranks.items + job->ranks.count) named++;
    jsi_pass pass = {"Opening", 0, list_attributes, named, .takes = is_that_rank, .whole_run = true};
    jsi_run_pass(job, &pass, &job->attributes, 1);
}

jsi_job *jsi_job_new(const jsi_scope *scope, const jsi_workers *workers) {
    jsi_job *job = JSI_NEW(jsi_job, 1);
    *job = (jsi_job){.scope = scope,
                     .workers = workers,
                     .catalog = jsi_catalog_new(),
                     .streams = JSI_NEW(jsi_stream, workers->threads),
                     .attributes = JSI_KEYED(jsi_job_attribute_row, jsi_keep_first),
                     .work = JSI_NEW(jsi_job_work, 1)};
    job->work->remarks = JSI_KEYED(jsi_remark, jsi_keep_first);
    job->symbols = jsi_symbols_new(job);
    for (unsigned i = 0; i < workers->threads; i++) jsi_stream_init(&job->streams[i], job, i);
    return job;
}

jsi_job *jsi_job_open(const char *measurement, const jsi_scope *scope, const jsi_workers *workers, jsi_error *error) {
    jsi_job *job = jsi_job_new(scope, workers);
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
    JSI_EACH (cleanup, job->work->cleanups) cleanup->release(cleanup->thing);
    free(job->work->cleanups.items);
    for (unsigned i = 0; i < job->workers->threads; i++) jsi_stream_free(&job->streams[i]);
    JSI_EACH (source, job->sources) jsi_source_free(source);
    jsi_symbols_free(job->symbols);
    jsi_catalog_free(job->catalog);
    jsi_table_free(&job->attributes);
    jsi_table_free(&job->work->remarks);
    jsi_map_release(&job->work->kept, free);
    jsi_map_free(&job->work->shared_results);
    free(job->work);
    free(job->streams);
    free(job->sources.items);
    free(job->ranks.items);
    free(job->hosts.items);
    free(job->folder);
    free(job);
}
