/* Results are the same for any workers. Threads play the processes, so no MPI is needed.
 * tests/integration/test_reports.py also runs this under a launcher, for one shuffle among real processes. */
#include "aggregate/run/engine.h"
#include "aggregate/parallel/shuffle.h"
#include "reporting.h"

#include <pthread.h>

enum { MAX_PROCESSES = 5, RANKS = 600, KEYS = 1000, ROWS_PER_RANK = 100 };
/* Eight keys make a group. */
enum { KEY_STRIDE = 1 << (JSI_MEMBER_BITS - 3) };

static pthread_barrier_t meeting;
static unsigned process_count;
static _Thread_local unsigned me;
static uint64_t offered_sizes[MAX_PROCESSES];
static const uint8_t *offered_bytes[MAX_PROCESSES];

static void gather_sizes(uint64_t mine, uint64_t *all) {
    offered_sizes[me] = mine;
    pthread_barrier_wait(&meeting);
    memcpy(all, offered_sizes, process_count * sizeof *all);
    pthread_barrier_wait(&meeting);
}

static void gather(const uint8_t *mine, const uint64_t *sizes, uint8_t *all, int receiver) {
    offered_bytes[me] = mine;
    pthread_barrier_wait(&meeting);
    for (unsigned i = 0; (receiver == JSI_EVERYONE || receiver == (int)me) && i < process_count; all += sizes[i++])
        if (sizes[i]) memcpy(all, offered_bytes[i], sizes[i]);
    pthread_barrier_wait(&meeting);
}

static const jsi_transport pretended = {.gather_sizes = gather_sizes, .gather = gather};

typedef struct {
    jsi_workers workers;
    const char *folder;
    json_t *(*analyse)(jsi_job *job);
    json_t *result;
    size_t sources_scanned;
    pthread_t thread;
} process;

static void *run_process(void *argument) {
    process *self = argument;
    me = self->workers.process;
    const jsi_scope everything = {0};
    jsi_job *job = jsi_job_open(self->folder, &everything, &self->workers, NULL);
    if (!job) return NULL;
    JSI_EACH (source, job->sources) self->sources_scanned += source->chunks.count > 0;
    self->result = finish(job, self->analyse(job));
    return NULL;
}

/* Only the first process lists every rank. */
static bool agrees(json_t *other, const json_t *first) {
    json_t *ranks = json_object_get(json_object_get(first, "summary"), "per_rank");
    if (ranks && other != first) json_object_set(json_object_get(other, "summary"), "per_rank", ranks);
    return json_equal(other, first);
}

/* The result, on which all processes must agree. Each of the `hosts` must have been scanned by one of them. */
static json_t *run_team(const char *folder, json_t *(*analyse)(jsi_job *), unsigned processes, unsigned threads,
                        size_t hosts) {
    process all[MAX_PROCESSES] = {0};
    process_count = processes;
    pthread_barrier_init(&meeting, NULL, processes);
    for (unsigned i = 0; i < processes; i++) {
        all[i] = (process){{threads, i, processes, &pretended, NULL}, folder, .analyse = analyse};
        assert_int_equal(pthread_create(&all[i].thread, NULL, run_process, &all[i]), 0);
    }
    for (unsigned i = 0; i < processes; i++) {
        pthread_join(all[i].thread, NULL);
        assert_true(agrees(all[i].result, all[0].result));
        hosts -= all[i].sources_scanned;
        if (i) json_decref(all[i].result);
    }
    assert_int_equal(hosts, 0);
    pthread_barrier_destroy(&meeting);
    return all[0].result;
}

static json_t *same_for_any_team(const char *folder, json_t *(*analyse)(jsi_job *), size_t hosts) {
    static const unsigned teams[][2] = {{1, 4}, {2, 1}, {3, 2}, {MAX_PROCESSES, 1}};
    json_t *alone = run_team(folder, analyse, 1, 1, hosts);
    for (size_t i = 0; i < JSI_COUNT(teams); i++) {
        json_t *shared = run_team(folder, analyse, teams[i][0], teams[i][1], hosts);
        assert_true(json_equal(shared, alone));
        json_decref(shared);
    }
    return alone;
}

static json_t *several_reports(jsi_job *job) {
    json_t *all = json_object();
    JSI_PUT(all, "summary", REPORT(summary, job));
    JSI_PUT(all, "hotspots", REPORT(hotspots, job));
    JSI_PUT(all, "comm", REPORT(comm, job));
    JSI_PUT(all, "status", REPORT(status, job));
    return all;
}

static void reports_are_the_same_to_the_last_bit(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(RANKS, 1.5);
    job.ranks_per_host = 2;
    job.skew_s = 1;
    write_job(&job, *folder, NULL);
    json_decref(same_for_any_team(*folder, several_reports, RANKS / 2));
}

static json_t *waits_of(jsi_job *job) { return REPORT(waits, job); }

static void waits_are_the_same_where_messages_cross_processes(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(24, 3);
    job.traces_calls = true;
    job.options[JSI_OPTION_FULL] = (jsi_given){"on", "--full"};
    jsi_synthetic_truth truth;
    write_job(&job, *folder, &truth);
    json_t *result = same_for_any_team(*folder, waits_of, 6);
    expect_near(json_object_get(result, "matching"), "messages", 24 * 6 * (double)truth.steps, 0);
    json_decref(result);
}

static void processes_without_files_get_the_result_too(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(3, 2);
    write_job(&job, *folder, NULL);
    json_decref(same_for_any_team(*folder, several_reports, 1));
}

typedef struct {
    uint64_t rank;
    char ballast[1 << 17];
} heavy_row;

static void add_heavy_row(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    ((heavy_row *)jsi_table_append(out))->rank = stream->rank->rank;
}

static json_t *ranks_in_order_of_merging(jsi_job *job) {
    jsi_table rows = JSI_LIST(heavy_row);
    jsi_run_pass(job, &(jsi_pass){.map = add_heavy_row}, &rows, 1);
    json_t *ranks = json_array();
    JSI_EACH_ROW (heavy_row, row, rows) jsi_append(ranks, json_integer((json_int_t)row->rank));
    jsi_table_free(&rows);
    return json_pack("{s:o}", "ranks", ranks);
}

static void results_too_large_for_one_round_merge_in_order(void **folder) {
    enum { HEAVY_RANKS = 200, HOSTS = 4 };
    jsi_synthetic_job job = jsi_synthetic_default(HEAVY_RANKS, 0.2);
    job.ranks_per_host = HEAVY_RANKS / HOSTS;
    write_job(&job, *folder, NULL);
    json_t *result = same_for_any_team(*folder, ranks_in_order_of_merging, HOSTS);
    assert_int_equal(row_count(result, "ranks"), HEAVY_RANKS);
    for (size_t i = 0; i < HEAVY_RANKS; i++) assert_int_equal(json_integer_value(row_at(result, "ranks", i)), i);
    json_decref(result);
}

typedef struct {
    uint64_t key, value;
} keyed_value;

static uint64_t key_of_row(uint64_t rank, uint64_t row) { return (rank * ROWS_PER_RANK + row) % KEYS * KEY_STRIDE; }

static void scatter(jsi_stream *stream, jsi_table *out, const void *shuffle) {
    (void)out;
    uint64_t rank = stream->rank->rank;
    for (uint64_t i = 0; i < ROWS_PER_RANK; i++)
        jsi_shuffle_put((jsi_shuffle *)shuffle, stream->thread, &(keyed_value){key_of_row(rank, i), rank}, i % 2);
}

static void add_up(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context) {
    (void)thread;
    (void)context;
    const keyed_value *values = rows;
    keyed_value *sum = jsi_table_append(out);
    sum->key = values[0].key;
    for (size_t i = 0; i < count; i++) sum->value += values[i].value;
}

static int by_key(const void *a, const void *b) {
    return JSI_ORDER(((const keyed_value *)a)->key, ((const keyed_value *)b)->key);
}

static json_t *shuffled(jsi_job *job, size_t row_bytes, jsi_pass pass, jsi_reduction reduction) {
    jsi_shuffle *shuffle = jsi_shuffle_new(job->workers, row_bytes, 0);
    pass.context = shuffle;
    jsi_run_pass(job, &pass, NULL, 0);
    jsi_table sums = JSI_LIST(keyed_value);
    jsi_error error = {""};
    jsi_shuffle_reduce(shuffle, &reduction, &sums, 1, &error);
    jsi_table_sort(&sums, by_key);
    json_t *rows = json_array();
    JSI_EACH_ROW (keyed_value, sum, sums)
        jsi_append(rows, json_pack("{s:i, s:i}", "key", (int)(sum->key / KEY_STRIDE), "sum", (int)sum->value));
    jsi_table_free(&sums);
    return json_pack("{s:o, s:s}", "sums", rows, "error", error.text);
}

static json_t *sums_by_key(jsi_job *job) {
    return shuffled(job, sizeof(keyed_value), (jsi_pass){.map = scatter}, (jsi_reduction){.reduce = add_up});
}

static void write_ten_hosts(const char *folder) {
    jsi_synthetic_job job = jsi_synthetic_default(RANKS, 0.2);
    job.ranks_per_host = RANKS / 10;
    write_job(&job, folder, NULL);
}

static void a_shuffle_brings_each_key_together_once(void **folder) {
    write_ten_hosts(*folder);
    json_t *result = same_for_any_team(*folder, sums_by_key, 10);
    assert_int_equal(row_count(result, "sums"), KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        /* Key k comes from the 60 ranks k/100, k/100 + 10 and so on. */
        double first_rank = floor(number_at(row_at(result, "sums", i), "key") / ROWS_PER_RANK);
        expect_near(row_at(result, "sums", i), "sum", 60 * first_rank + 10 * (59 * 60.0 / 2), 0);
    }
    json_decref(result);
}

typedef struct {
    keyed_value head;
    uint64_t noise[30]; /* which packing cannot shrink */
} wide_row;

static void put_wide_row(jsi_shuffle *shuffle, const jsi_stream *stream, uint64_t key, uint64_t number) {
    wide_row row = {.head = {key, number}};
    for (size_t i = 0; i < JSI_COUNT(row.noise); i++) row.noise[i] = jsi_hash_pair(number, i);
    jsi_shuffle_put(shuffle, stream->thread, &row, 0);
}

/* Beside the usual rows, a hundred from each rank go to one more key, which makes 15 MB. */
static void scatter_unevenly(jsi_stream *stream, jsi_table *out, const void *shuffle) {
    (void)out;
    uint64_t rank = stream->rank->rank;
    for (uint64_t i = 0; i < ROWS_PER_RANK; i++) {
        put_wide_row((jsi_shuffle *)shuffle, stream, key_of_row(rank, i), rank * ROWS_PER_RANK + i);
        put_wide_row((jsi_shuffle *)shuffle, stream, (uint64_t)KEYS * KEY_STRIDE, rank * ROWS_PER_RANK + i);
    }
}

static void count_rows(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context) {
    (void)thread;
    (void)context;
    keyed_value *sound = jsi_table_append(out);
    sound->key = ((wide_row *)rows)->head.key;
    for (const wide_row *row = rows; row < (wide_row *)rows + count; row++)
        sound->value += row->head.key == sound->key && row->noise[0] == jsi_hash_pair(row->head.value, 0);
}

static json_t *uneven_counts_by_key(jsi_job *job) {
    return shuffled(job, sizeof(wide_row), (jsi_pass){.map = scatter_unevenly}, (jsi_reduction){.reduce = count_rows});
}

static void a_bucket_too_large_to_sort_or_send_at_once_keeps_its_keys_whole(void **folder) {
    write_ten_hosts(*folder);
    json_t *result = same_for_any_team(*folder, uneven_counts_by_key, 10);
    assert_int_equal(row_count(result, "sums"), KEYS + 1);
    for (size_t i = 0; i <= KEYS; i++) {
        const json_t *row = row_at(result, "sums", i);
        expect_near(row, "sum", number_at(row, "key") == KEYS ? 60000 : 60, 0);
    }
    json_decref(result);
}

static void a_shuffle_without_a_temporary_folder_fails_on_all_processes(void **folder) {
    write_ten_hosts(*folder);
    char *before = jsi_copy_text(getenv("TMPDIR") ? getenv("TMPDIR") : "");
    setenv("TMPDIR", path_in(*folder, "absent").text, 1);
    json_t *result = run_team(*folder, uneven_counts_by_key, 2, 1, 10);
    setenv("TMPDIR", before, 1);
    assert_non_null(strstr(text_at(result, "error"), "TMPDIR"));
    json_decref(result);
    free(before);
}

static int by_value(const void *a, const void *b) {
    return JSI_ORDER(((const keyed_value *)a)->value, ((const keyed_value *)b)->value);
}

static void the_first_rows_of_a_table_are_those_that_sorting_gives(void **state) {
    (void)state;
    enum { ROWS = 1009, STRIDE = 389 };
    jsi_table rows = JSI_LIST(keyed_value);
    for (uint64_t i = 1; i <= ROWS; i++) jsi_table_add(&rows, &(keyed_value){i, i * STRIDE % ROWS}, 1);
    static const size_t counts[] = {0, 1, 7, ROWS - 1, SIZE_MAX};
    for (size_t i = 0; i < JSI_COUNT(counts); i++) {
        jsi_table first = jsi_table_first(&rows, counts[i], by_value);
        assert_int_equal(first.count, JSI_MIN(counts[i], ROWS));
        for (size_t k = 0; k < first.count; k++) assert_int_equal(((keyed_value *)jsi_table_at(&first, k))->value, k);
        jsi_table_free(&first);
    }
    jsi_table_free(&rows);
}

static int print_uneven_counts(const char *folder) {
    process self = {.folder = folder, .analyse = uneven_counts_by_key};
    if (!jsi_workers_of_processes(2, &self.workers, NULL)) return 1;
    run_process(&self);
    int failed = self.workers.process == 0 && json_dumpf(self.result, stdout, 0) != 0;
    json_decref(self.result);
    jsi_workers_leave(&self.workers);
    return failed;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--mpi") == 0) return print_uneven_counts(argv[2]);
    const struct CMUnitTest tests[] = {
        IN_FOLDER(reports_are_the_same_to_the_last_bit),
        IN_FOLDER(waits_are_the_same_where_messages_cross_processes),
        IN_FOLDER(processes_without_files_get_the_result_too),
        IN_FOLDER(results_too_large_for_one_round_merge_in_order),
        cmocka_unit_test(the_first_rows_of_a_table_are_those_that_sorting_gives),
        IN_FOLDER(a_shuffle_brings_each_key_together_once),
        IN_FOLDER(a_bucket_too_large_to_sort_or_send_at_once_keeps_its_keys_whole),
        IN_FOLDER(a_shuffle_without_a_temporary_folder_fails_on_all_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
