#include "aggregate/io/files.h"

#include "aggregate/account/account.h"
#include "base/text.h"

/* In a larger job, files whose names differ only in their numbers are taken together. */
enum { MAX_UNFOLDED_RANKS = 32 };

enum { FILES, USERS, TABLES };

typedef struct {
    uint64_t key, mount; /* the keys of texts */
    jsi_file_sums sums;
} file_row;

typedef struct {
    uint64_t file, rank;
} user_row;

static void merge_files(void *into, const void *from) {
    file_row *sum = into;
    const file_row *more = from;
    sum->mount = JSI_MAX(sum->mount, more->mount);
    for (size_t i = 0; i < JSI_FILE_SUM_WORDS; i++) jsi_file_words(&sum->sums)[i] += jsi_file_words(&more->sums)[i];
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *only_rank) {
    jsi_table own = JSI_KEYED(file_row, merge_files);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_file_use *use = &record->file_use;
        char path[JSI_MAX_TEXT_BYTES + 1];
        jsi_print(path, sizeof path, "%s", use->path);
        if (!only_rank && stream->job->rank_count > MAX_UNFOLDED_RANKS) jsi_fold_numbers(path);
        jsi_table_add(&own,
                      &(file_row){jsi_stream_text_key(stream, path),
                                  use->mount[0] ? jsi_stream_text_key(stream, use->mount) : 0, use->sums},
                      1);
    }
    jsi_table_add(&out[FILES], own.items, own.count);
    JSI_EACH_ROW (file_row, file, own) jsi_table_add(&out[USERS], &(user_row){file->key, stream->rank->rank}, 1);
    jsi_table_free(&own);
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const user_row *)a)->rank, ((const user_row *)b)->rank);
}

#define FILE_TABLES                                                                                                    \
    { JSI_KEYED(file_row, merge_files), JSI_LIST(user_row) }
#define FILES_PASS (&(jsi_shared_pass){{"Adding up files", JSI_WANT(FILE_USE), .map = map_rank}, FILE_TABLES})

void jsi_request_io(const jsi_job *job) { jsi_request_pass(job, FILES_PASS); }

/* Frees the tables. */
static jsi_io *list_files(const jsi_job *job, jsi_table *tables) {
    jsi_io *io = JSI_RESULT(job, jsi_io);
    JSI_EACH_ROW (file_row, row, tables[FILES]) {
        jsi_file file = {jsi_job_text(job, row->key), row->mount ? jsi_job_text(job, row->mount) : NULL,
                         .sums = row->sums};
        for (size_t call = 0; call < JSI_FILE_CALLS; call++) file.time_ns += (double)row->sums.times_ns[call];
        io->time_ns += file.time_ns;
        JSI_APPEND(job, io->files, file);
    }
    jsi_table_sort(&tables[USERS], by_rank);
    JSI_EACH_ROW (user_row, user, tables[USERS])
        jsi_add_rank(
            &io->files.items[(file_row *)jsi_table_row(&tables[FILES], user->file) - (file_row *)tables[FILES].items]
                 .ranks,
            (uint32_t)user->rank);
    JSI_EACH (file, io->files) jsi_keep_ranks(job, file->ranks);
    JSI_SORT_WORST_FIRST(io->files, time_ns);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return io;
}

const jsi_io *jsi_find_io(const jsi_job *job) {
    jsi_request_account(job);
    jsi_table tables[TABLES];
    jsi_finish_pass(job, FILES_PASS, tables);
    jsi_io *io = list_files(job, tables);
    const jsi_account *account = jsi_account_of(job);
    io->recorded = !isnan(account->mean_parts.io_ns);
    if (!io->recorded) io->time_ns = NAN;
    io->share = io->time_ns / account->wall_ns;
    return io;
}

static bool is_that_rank(const jsi_rank *rank, const void *wanted) { return rank->rank == *(const uint32_t *)wanted; }

jsi_file jsi_busiest_file(const jsi_job *job, uint32_t rank, jsi_span span) {
    jsi_table tables[TABLES] = FILE_TABLES;
    jsi_run_pass(job, &(jsi_pass){"Finding the file", JSI_WANT(FILE_USE), map_rank, &rank, is_that_rank, .span = &span},
                 tables, TABLES);
    const jsi_io *io = list_files(job, tables);
    return io->files.count ? io->files.items[0] : (jsi_file){0};
}
