/* Opening a measurement: damage, tails, repeats, scopes and clocks. */
#include "reporting.h"

#include <sys/stat.h>
#include <unistd.h>

enum { SECONDS = 4, SENDS_PER_SECOND = 10 };

static double sends_in(const json_t *summary) {
    return fmax(number_at(row_with(summary, "calls", "name", "MPI_Send"), "count"), 0);
}

static bool is_complete(const json_t *summary) { return json_is_true(json_object_get(summary, "complete")); }

static void start_rank(jsi_hand_rank *rank, const char *folder, const char *host, uint32_t number, uint32_t count) {
    jsi_hand_open(rank, folder, host, number, count);
    jsi_hand_site(rank, "MPI_Send", JSI_CALL_SEND, JSI_PATH_WHOLE);
}

/* 90 ms of computing and 10 ms of sending, ten times. */
static void add_second(jsi_hand_rank *rank, uint64_t second) {
    jsi_edge_sum edge = jsi_hand_edge(1, 1, SENDS_PER_SECOND, 90e6, 10e6);
    write_epoch(rank, second * JSI_S, (second + 1) * JSI_S, &edge, 1);
}

/* A chunk for each second. */
static void finish_rank(jsi_hand_rank *rank) {
    for (uint64_t second = 0; second < SECONDS; second++) {
        add_second(rank, second);
        jsi_hand_flush(rank, (second + 1) * JSI_S);
    }
    assert_true(jsi_hand_close(rank, JSI_ENDED_FINALIZED, SECONDS * JSI_S));
}

static void write_rank(const char *folder, const char *host, uint32_t number, uint32_t count) {
    jsi_hand_rank rank;
    start_rank(&rank, folder, host, number, count);
    finish_rank(&rank);
}

static void expect_refusal(const char *folder, const jsi_scope *scope, const char *words) {
    jsi_workers workers = jsi_workers_of_threads(1);
    jsi_error error;
    assert_null(jsi_job_open(folder, scope, &workers, &error));
    if (!strstr(error.text, words)) fail_msg("the message is: %s", error.text);
}

static void sums_are_those_that_were_written(void **folder) {
    write_rank(*folder, "a", 0, 2);
    write_rank(*folder, "b", 1, 2);
    json_t *summary = summary_of(*folder, NULL);
    assert_true(is_complete(summary));
    expect_json(summary, "warnings", "[]");
    expect_near(summary, "wall_s", 4, 0);
    expect_near(summary, "start_unix_s", 1.7e9, 0);
    expect_near(row_at(summary, "calls", 0), "count", 80, 0);
    expect_near(row_at(summary, "calls", 0), "time_s", 0.8, 0.001);
    expect_near(row_at(summary, "per_rank", 1), "compute_s", 3.6, 1e-6);
    expect_json(row_at(summary, "per_rank", 1), "host", "\"b\"");
    json_decref(summary);
}

static void a_flipped_bit_anywhere_is_named_and_costs_one_chunk(void **folder) {
    write_rank(*folder, "a", 0, 2);
    write_rank(*folder, "a", 1, 2);
    path_name log = path_in(*folder, "a.jsi");
    jsi_buffer bytes = read_file(log.text);
    for (size_t at = 0; at < bytes.count; at++) {
        bytes.items[at] ^= 1U << at % 8;
        write_file(log.text, bytes.items, bytes.count);
        bytes.items[at] ^= 1U << at % 8;
        json_t *summary = summary_of(*folder, NULL);
        assert_false(is_complete(summary));
        assert_true(warns_of(summary, "a.jsi"));
        double calls = sends_in(summary) + fmax(number_at(row_with(summary, "calls", "name", "(unknown)"), "count"), 0);
        assert_true(calls == 80 || calls == 70);
        json_decref(summary);
    }
    free(bytes.items);
}

static void a_file_cut_anywhere_keeps_what_came_before(void **folder) {
    write_rank(*folder, "a", 0, 2);
    write_rank(*folder, "b", 1, 2);
    path_name log = path_in(*folder, "b.jsi");
    jsi_buffer bytes = read_file(log.text);
    double before = 40;
    for (size_t size = 0; size < bytes.count; size++) {
        write_file(log.text, bytes.items, size);
        json_t *summary = summary_of(*folder, NULL);
        assert_false(is_complete(summary));
        assert_true(row_count(summary, "warnings") > 0);
        assert_true(sends_in(summary) == before || sends_in(summary) == before + SENDS_PER_SECOND);
        before = sends_in(summary);
        json_decref(summary);
    }
    assert_true(before == 80);
    free(bytes.items);
}

static void a_missing_host_has_rows_of_nulls(void **folder) {
    write_rank(*folder, "a", 0, 4);
    write_rank(*folder, "c", 3, 4);
    json_t *summary = summary_of(*folder, NULL);
    assert_false(is_complete(summary));
    assert_true(warns_of(summary, "ranks 1-2: no data"));
    expect_json(row_at(summary, "per_rank", 2), "ended", "\"missing\"");
    expect_json(row_at(summary, "per_rank", 2), "mpi_s", "null");
    expect_json(row_at(summary, "per_rank", 3), "ended", "\"finalized\"");
    json_decref(summary);
}

static void a_claim_of_millions_of_ranks_makes_no_rows(void **folder) {
    write_rank(*folder, "a", 7, JSI_MAX_RANKS);
    json_t *summary = summary_of(*folder, NULL);
    assert_int_equal(row_count(summary, "per_rank"), 1);
    assert_true(warns_of(summary, "not listed"));
    json_decref(summary);
}

static void repeated_chunks_and_copied_files_count_once(void **folder) {
    write_rank(*folder, "a", 0, 1);
    jsi_buffer bytes = read_file(path_in(*folder, "a.jsi").text);
    write_file(path_in(*folder, "a.1.jsi").text, bytes.items, bytes.count);
    write_file(path_in(*folder, "a - Copy.jsi").text, bytes.items, bytes.count);
    json_t *summary = summary_of(*folder, NULL);
    assert_true(sends_in(summary) == 40);
    assert_true(warns_of(summary, "several hosts"));
    json_decref(summary);
    free(bytes.items);
}

/* A tail with `seconds` epochs from the second second on. */
static void write_tail(const char *folder, const char *name, uint32_t sequence, uint64_t seconds, size_t bytes_cut) {
    jsi_hand_rank rank = {0};
    for (uint64_t second = 1; second <= seconds; second++) add_second(&rank, second);
    jsi_chunk_header header = {.kind = JSI_CHUNK_TAIL,
                               .rank_count = 1,
                               .sequence = sequence,
                               .origin_unix_ns = JSI_HAND_ORIGIN_NS,
                               .time_ns = (seconds + 1) * JSI_S};
    assert_true(jsi_chunk_pack(&rank.codec, header, &rank.summary, &rank.packed));
    write_file(path_in(folder, name).text, rank.packed.items, rank.packed.count - bytes_cut);
    free(rank.summary.items);
    free(rank.packed.items);
    jsi_codec_free(&rank.codec);
}

static void expect_sends(const char *folder, double sends, bool chunks_lost) {
    json_t *summary = summary_of(folder, NULL);
    assert_int_equal(sends_in(summary), sends);
    assert_false(warns_of(summary, "tail"));
    assert_int_equal(warns_of(summary, "chunks are lost"), chunks_lost);
    json_decref(summary);
}

static void only_the_newest_sound_tail_counts(void **folder) {
    jsi_hand_rank rank;
    start_rank(&rank, *folder, "a", 0, 1);
    add_second(&rank, 0);
    jsi_hand_flush(&rank, JSI_S); /* chunks 0 and 1 */
    assert_true(jsi_hand_close(&rank, JSI_ENDED_UNKNOWN, JSI_S));
    write_tail(*folder, "a.tail0", 1, 5, 0);
    expect_sends(*folder, 10, false); /* older than the log */
    write_tail(*folder, "a.tail0", 2, 2, 0);
    write_tail(*folder, "a.tail1", 2, 1, 0);
    expect_sends(*folder, 30, false);
    write_tail(*folder, "a.tail1", 2, 3, 5);
    expect_sends(*folder, 30, false); /* half written */
    write_tail(*folder, "a.tail1", 4, 3, 0);
    expect_sends(*folder, 40, true);
}

static void notes_and_thinning_become_warnings(void **folder) {
    for (uint32_t number = 0; number < 3; number++) {
        jsi_hand_rank rank;
        start_rank(&rank, *folder, "a\033[2J", number, 3);
        jsi_write_note(&rank.summary, &(jsi_note){number == 2, number == 2 ? "disk \033full" : "no perf"});
        jsi_write_epoch(&rank.summary, &(jsi_epoch){.end_ns = JSI_MS, .flags = number ? 0 : JSI_EPOCH_TIMING_THINNED});
        finish_rank(&rank);
    }
    json_t *summary = summary_of(*folder, NULL);
    assert_true(warns_of(summary, "ranks 0-1: no perf") && warns_of(summary, "rank 2: disk ?full"));
    assert_true(warns_of(summary, "rank 0: timing was thinned"));
    expect_json(row_at(summary, "per_rank", 0), "host", "\"a?[2J\"");
    assert_false(is_complete(summary));
    json_decref(summary);
}

static void a_malformed_record_under_a_sound_checksum_is_named(void **folder) {
    jsi_hand_rank rank;
    start_rank(&rank, *folder, "a", 0, 1);
    jsi_put_bytes(&rank.summary, (uint8_t[]){JSI_RECORD_EPOCH, 1, 0x80}, 3);
    finish_rank(&rank);
    json_t *summary = summary_of(*folder, NULL);
    assert_true(warns_of(summary, "could not be decoded") && !is_complete(summary) && sends_in(summary) == 30);
    json_decref(summary);
}

static void a_newer_format_is_refused_by_name(void **folder) {
    write_rank(*folder, "a", 0, 1);
    path_name log = path_in(*folder, "a.jsi");
    jsi_buffer bytes = read_file(log.text);
    bytes.count = strlen(JSI_CHUNK_MAGIC);
    jsi_put_fixed(&bytes, JSI_FORMAT_VERSION + 1, 2);
    bytes.count = JSI_CHUNK_HEADER_BYTES - 4;
    jsi_put_fixed(&bytes, jsi_hash_bytes(bytes.items, bytes.count, 0), 4);
    write_file(log.text, bytes.items, bytes.count);
    expect_refusal(*folder, &(jsi_scope){0}, "format version 2");
    free(bytes.items);
}

static void a_pipe_among_the_files_is_not_opened(void **folder) {
    write_rank(*folder, "a", 0, 1);
    assert_int_equal(mkfifo(path_in(*folder, "b.jsi").text, 0600), 0);
    json_t *summary = summary_of(*folder, NULL);
    assert_true(warns_of(summary, "b.jsi cannot be read: it is not a regular file"));
    json_decref(summary);
}

static void the_newest_run_is_the_one_that_started_last(void **folder) {
    expect_refusal(*folder, &(jsi_scope){0}, "holds no run");
    jsi_hand_rank rank;
    start_rank(&rank, path_in(*folder, "run-m").text, "later", 0, 1);
    rank.header.origin_unix_ns += JSI_S;
    finish_rank(&rank);
    write_rank(path_in(*folder, "run-a").text, "earlier", 0, 1);
    write_rank(path_in(*folder, "run-z").text, "earlier", 0, 1);
    json_t *summary = summary_of(*folder, NULL);
    expect_json(row_at(summary, "per_rank", 0), "host", "\"later\"");
    json_decref(summary);
    assert_int_equal(mkdir(path_in(*folder, "run-just-started").text, 0777), 0);
    expect_refusal(*folder, &(jsi_scope){0}, "run-just-started");
}

static void a_scope_cuts_epochs_in_proportion(void **folder) {
    write_rank(*folder, "a", 0, 2);
    write_rank(*folder, "a", 1, 2);
    jsi_scope scope = {{&(jsi_rank_range){1, 1}, 1, 1}, .from_ns = 1500 * JSI_MS, .until_ns = 3200 * JSI_MS};
    json_t *summary = summary_of(*folder, &scope);
    assert_int_equal(row_count(summary, "per_rank"), 1);
    assert_int_equal(sends_in(summary), 17);
    expect_near(summary, "wall_s", 1.7, 1e-9);
    expect_near(row_at(summary, "per_rank", 0), "mpi_s", 0.17, 1e-6);
    json_decref(summary);
    expect_refusal(*folder, &(jsi_scope){.from_ns = 9 * JSI_S}, "--from");
    expect_refusal(*folder, &(jsi_scope){.ranks = {&(jsi_rank_range){5, 6}, 1, 1}}, "--ranks");
}

/* Flips the last bit of a rank's chunk. */
static void damage_body(const char *path, uint32_t rank, uint32_t sequence) {
    jsi_buffer bytes = read_file(path);
    jsi_chunk_header header;
    for (size_t at = 0; at < bytes.count && jsi_chunk_read_header(bytes.items + at, &header);) {
        at += JSI_CHUNK_HEADER_BYTES + header.stored_bytes;
        if (header.rank == rank && header.sequence == sequence) bytes.items[at - 1] ^= 1;
    }
    write_file(path, bytes.items, bytes.count);
    free(bytes.items);
}

static void expect_in_scope(const char *folder, jsi_scope scope, double sends, bool complete) {
    json_t *summary = summary_of(folder, &scope);
    assert_int_equal(sends_in(summary), sends);
    assert_int_equal(is_complete(summary), complete);
    expect_near(summary, "host_count", 1, 0);
    json_decref(summary);
}

static void bodies_outside_the_scope_are_not_read_and_those_inside_are_checked(void **folder) {
    write_rank(*folder, "a", 0, 2);
    write_rank(*folder, "a", 1, 2);
    damage_body(path_in(*folder, "a.jsi").text, 1, 3); /* the third second */
    expect_in_scope(*folder, (jsi_scope){.ranks = {&(jsi_rank_range){0, 0}, 1, 1}}, 40, true);
    expect_in_scope(*folder, (jsi_scope){.ranks = {&(jsi_rank_range){1, 1}, 1, 1}}, 30, false);
    expect_in_scope(*folder, (jsi_scope){.from_ns = 3500 * JSI_MS}, 10, true);
    expect_in_scope(*folder, (jsi_scope){.until_ns = 500 * JSI_MS}, 10, true);
    expect_in_scope(*folder, (jsi_scope){.until_ns = 2500 * JSI_MS}, 45, false);
}

static void a_write_cut_short_outside_the_scope_hides_no_chunk_after_it(void **folder) {
    write_rank(*folder, "a", 0, 2);
    path_name log = path_in(*folder, "a.jsi");
    jsi_buffer bytes = read_file(log.text);
    write_file(log.text, bytes.items, JSI_CHUNK_HEADER_BYTES + 1);
    free(bytes.items);
    write_rank(*folder, "a", 1, 2);
    expect_in_scope(*folder, (jsi_scope){.ranks = {&(jsi_rank_range){1, 1}, 1, 1}}, 40, false);
}

/* A host whose clock shows `offset_s + (1 + drift) t` at the true time t. Its rank leaves each mark up to 50 us late,
 * and one mark 300 ms late. */
static void write_marks(const char *folder, const char *host, uint32_t number, double offset_s, double drift) {
    jsi_hand_rank rank;
    start_rank(&rank, folder, host, number, 4);
    rank.header.origin_unix_ns += (uint64_t)(int64_t)(offset_s * 1e9);
    for (uint64_t mark = 1; mark < 100; mark++) {
        uint64_t late_ns = jsi_hash_pair(number, mark) % (50 * JSI_US) + (mark == 9 + number ? 300 * JSI_MS : 0);
        jsi_write_mark(&rank.summary, &(jsi_mark){mark, (uint64_t)((double)(mark * JSI_S) * (1 + drift)) + late_ns});
    }
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, (uint64_t)(100e9 * (1 + drift))));
}

static void offset_and_drift_are_corrected_and_agreeing_clocks_left_alone(void **folder) {
    write_marks(*folder, "reference", 0, 0, 0);
    write_marks(*folder, "ahead", 1, 3600, 2e-4);
    write_marks(*folder, "behind", 2, -7.5, -5e-5);
    write_marks(*folder, "same", 3, 0, 0);
    jsi_job *job = open_job(*folder, NULL);
    JSI_EACH (rank, job->ranks) {
        assert_in_range(rank->start_ns, 0, 100 * JSI_US);
        assert_in_range(rank->end_ns, 100 * JSI_S - 100 * JSI_US, 100 * JSI_S + 100 * JSI_US);
    }
    json_t *summary = finish(job, BRIEF_REPORT(summary, job));
    expect_near(row_with(summary, "hosts", "host", "ahead"), "clock_offset_s", 3600, 1e-4);
    expect_near(row_with(summary, "hosts", "host", "ahead"), "clock_drift", 2e-4, 1e-6);
    expect_near(row_with(summary, "hosts", "host", "behind"), "clock_offset_s", -7.5, 1e-4);
    expect_near(row_with(summary, "hosts", "host", "same"), "clock_offset_s", 0, 0);
    json_decref(summary);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(sums_are_those_that_were_written),
        IN_FOLDER(a_flipped_bit_anywhere_is_named_and_costs_one_chunk),
        IN_FOLDER(a_file_cut_anywhere_keeps_what_came_before),
        IN_FOLDER(a_missing_host_has_rows_of_nulls),
        IN_FOLDER(a_claim_of_millions_of_ranks_makes_no_rows),
        IN_FOLDER(repeated_chunks_and_copied_files_count_once),
        IN_FOLDER(only_the_newest_sound_tail_counts),
        IN_FOLDER(notes_and_thinning_become_warnings),
        IN_FOLDER(a_malformed_record_under_a_sound_checksum_is_named),
        IN_FOLDER(a_newer_format_is_refused_by_name),
        IN_FOLDER(a_pipe_among_the_files_is_not_opened),
        IN_FOLDER(the_newest_run_is_the_one_that_started_last),
        IN_FOLDER(a_scope_cuts_epochs_in_proportion),
        IN_FOLDER(bodies_outside_the_scope_are_not_read_and_those_inside_are_checked),
        IN_FOLDER(a_write_cut_short_outside_the_scope_hides_no_chunk_after_it),
        IN_FOLDER(offset_and_drift_are_corrected_and_agreeing_clocks_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
