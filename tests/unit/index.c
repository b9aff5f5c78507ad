/* The run's index saves reading, and never changes a report. */
#include "aggregate/run/index.h"

#include "base/clock.h"
#include "reporting.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HOSTS = 40, RANKS_PER_HOST = 5, LENGTH_S = 600, SIZE_AT = 8, CHECKSUM_AT = 16, PREFIX_BYTES = 24 };

static const jsi_scope one_host = {.ranks = {&(jsi_rank_range){100, 104}, 1, 1}};
static const jsi_scope the_start = {.until_ns = 3 * JSI_S}, the_end = {.from_ns = (LENGTH_S - 10) * JSI_S};

static path_name log_of(const char *folder, unsigned host) {
    char name[32];
    jsi_print(name, sizeof name, "node%u.jsi", host);
    return path_in(folder, name);
}

static double size_of(path_name path) {
    struct stat about;
    return stat(path.text, &about) == 0 ? (double)about.st_size : 0;
}

/* Returns its size. */
static double write_run(const char *folder) {
    jsi_synthetic_job job = jsi_synthetic_default(HOSTS * RANKS_PER_HOST, LENGTH_S);
    job.ranks_per_host = RANKS_PER_HOST;
    job.skew_s = 2;
    job.faults[job.fault_count++] = (jsi_fault){JSI_PLANT_WORK, 101, 101, 100, 120, .strength = 0.5};
    write_job(&job, folder, NULL);
    double size_bytes = 0;
    for (unsigned host = 0; host < HOSTS; host++) size_bytes += size_of(log_of(folder, host));
    return size_bytes;
}

static bool has_index(const char *folder) { return size_of(path_in(folder, JSI_INDEX_NAME)) > 0; }
static void remove_index(const char *folder) { remove(path_in(folder, JSI_INDEX_NAME).text); }

static double bytes_read_so_far(void) {
    char text[256];
    if (!jsi_read_small_file("/proc/self/io", text, sizeof text)) skip();
    return strtod(text + strlen("rchar:"), NULL);
}

static double bytes_read_by(const char *folder, const jsi_scope *scope, json_t *(*analyse)(jsi_job *)) {
    double before = bytes_read_so_far();
    jsi_job *job = open_job(folder, scope);
    json_decref(finish(job, analyse(job)));
    return bytes_read_so_far() - before;
}

static json_t *in_one_pass(jsi_job *job) { return BRIEF_REPORT(memory, job); }

static void expect_summary(const char *folder, const jsi_scope *scope, const json_t *expected) {
    json_t *found = summary_of(folder, scope);
    assert_true(json_equal(found, expected));
    json_decref(found);
}

/* With whatever index there is, then with none, and then with the one that this has left. */
static void expect_no_effect(const char *folder, const jsi_scope *scope) {
    json_t *first = summary_of(folder, scope);
    remove_index(folder);
    expect_summary(folder, scope, first);
    expect_summary(folder, scope, first);
    json_decref(first);
}

static json_t *diagnose(jsi_job *job) { return REPORT(anomalies, job); }

static void a_narrow_report_reads_little_more_than_its_share(void **folder) {
    double size_bytes = write_run(*folder);
    json_decref(summary_of(*folder, NULL));
    assert_true(size_of(path_in(*folder, JSI_INDEX_NAME)) < size_bytes / 100);
    double host_bytes = size_of(log_of(*folder, 100 / RANKS_PER_HOST));
    assert_true(bytes_read_by(*folder, &one_host, in_one_pass) < host_bytes + size_bytes / 500);
    assert_true(bytes_read_by(*folder, &the_start, in_one_pass) < size_bytes / 10);
    assert_true(bytes_read_by(*folder, &the_end, in_one_pass) < size_bytes / 6);
    /* It makes several passes, and both read the program's symbols. */
    assert_true(bytes_read_by(*folder, &one_host, diagnose) < bytes_read_by(*folder, NULL, diagnose) / 4);
}

static void an_index_from_a_whole_or_a_narrow_report_changes_nothing(void **folder) {
    write_run(*folder);
    json_decref(summary_of(*folder, NULL));
    assert_true(has_index(*folder));
    expect_no_effect(*folder, &one_host);
    expect_no_effect(*folder, &the_start);
    expect_no_effect(*folder, &the_end);
}

static void a_stale_index_hides_no_change_to_the_files(void **folder) {
    write_run(*folder);
    json_decref(summary_of(*folder, NULL));
    path_name log = log_of(*folder, 3);
    jsi_buffer bytes = read_file(log.text);

    assert_int_equal(remove(log.text), 0);
    json_t *summary = summary_of(*folder, &one_host);
    expect_near(summary, "host_count", HOSTS - 1, 0);
    json_decref(summary);

    write_file(log.text, bytes.items, bytes.count);
    summary = summary_of(*folder, &one_host);
    expect_near(summary, "host_count", HOSTS, 0);
    json_decref(summary);

    /* The same size, and the same time of modification. */
    struct stat about;
    assert_int_equal(stat(log.text, &about), 0);
    const struct timespec coarsest_tick = jsi_timespec(20 * JSI_MS);
    nanosleep(&coarsest_tick, NULL);
    bytes.items[0] ^= 1;
    write_file(log.text, bytes.items, bytes.count);
    assert_int_equal(utimensat(AT_FDCWD, log.text, (struct timespec[]){about.st_atim, about.st_mtim}, 0), 0);
    for (int time = 0; time < 2; time++) {
        summary = summary_of(*folder, &one_host);
        assert_true(warns_of(summary, "node3.jsi is damaged"));
        json_decref(summary);
    }
    free(bytes.items);
}

static void a_damaged_cut_or_blocked_index_changes_nothing(void **folder) {
    write_run(*folder);
    json_t *expected = summary_of(*folder, &the_end);
    path_name path = path_in(*folder, JSI_INDEX_NAME);
    jsi_buffer bytes = read_file(path.text);
    for (size_t at = 0; at < bytes.count; at += 7 + at / 2) {
        bytes.items[at] ^= 0x80;
        write_file(path.text, bytes.items, bytes.count);
        bytes.items[at] ^= 0x80;
        expect_summary(*folder, &the_end, expected);
        write_file(path.text, bytes.items, at);
        expect_summary(*folder, &the_end, expected);
    }
    remove_index(*folder);
    assert_int_equal(mkdir(path.text, 0777), 0);
    expect_summary(*folder, &the_end, expected);
    json_decref(expected);
    free(bytes.items);
}

static void an_index_that_came_with_the_run_is_not_read_past_its_start(void **folder) {
    double size_bytes = write_run(*folder);
    double without_index = bytes_read_by(*folder, &one_host, in_one_pass);
    uint64_t claimed_bytes = (uint64_t)size_bytes / 2;
    jsi_buffer bytes = {0};
    while (bytes.count < PREFIX_BYTES) jsi_put_fixed(&bytes, claimed_bytes, 8);
    path_name path = path_in(*folder, JSI_INDEX_NAME);
    write_file(path.text, bytes.items, bytes.count);
    assert_int_equal(truncate(path.text, (off_t)size_bytes), 0);
    assert_true(bytes_read_by(*folder, &one_host, in_one_pass) < without_index + size_bytes / 10);
    free(bytes.items);
}

static void an_index_of_another_user_is_replaced(void **folder) {
    write_run(*folder);
    json_decref(summary_of(*folder, &one_host));
    path_name path = path_in(*folder, JSI_INDEX_NAME);
    if (chown(path.text, geteuid() + 1, (gid_t)-1) != 0) skip();
    json_decref(summary_of(*folder, &one_host));
    struct stat about;
    assert_int_equal(stat(path.text, &about), 0);
    assert_int_equal(about.st_uid, geteuid());
}

static void the_index_respects_the_umask_and_follows_no_link_in_the_measurement(void **folder) {
    path_name run = path_in(*folder, "elsewhere"), measurement = path_in(*folder, "measurement");
    path_name link = path_in(measurement.text, "run-1"), precious = path_in(*folder, "precious");
    assert_int_equal(mkdir(run.text, 0777), 0);
    assert_int_equal(mkdir(measurement.text, 0777), 0);
    assert_int_equal(symlink(run.text, link.text), 0);
    write_run(run.text);
    json_decref(summary_of(measurement.text, &one_host));
    assert_false(has_index(run.text));

    path_name index = path_in(run.text, JSI_INDEX_NAME);
    write_file(precious.text, (const uint8_t *)"kept", 4);
    assert_int_equal(symlink(precious.text, index.text), 0);
    mode_t mask = umask(027);
    json_decref(summary_of(link.text, &one_host));
    umask(mask);
    assert_int_equal(size_of(precious), 4);
    struct stat about;
    assert_int_equal(lstat(index.text, &about), 0);
    assert_int_equal(about.st_mode, S_IFREG | 0640);
}

static uint64_t stamp_of(const char *folder) {
    jsi_job *job = open_job(folder, &one_host);
    jsi_index index = jsi_index_open(job);
    jsi_index_close(&index);
    jsi_job_close(job);
    return index.stamp;
}

/* It matters most under the sanitizers. */
static void a_head_changed_behind_a_sound_checksum_crashes_nothing(void **folder) {
    const uint64_t trials = 200;
    write_run(*folder);
    uint64_t stamp = stamp_of(*folder);
    path_name path = path_in(*folder, JSI_INDEX_NAME);
    jsi_buffer bytes = read_file(path.text);
    jsi_cursor prefix = jsi_cursor_over(bytes.items + SIZE_AT, 8);
    size_t head_bytes = jsi_get_fixed(&prefix, 8), file_bytes = bytes.count;
    assert_true(head_bytes > 0);
    for (uint64_t trial = 0; head_bytes && trial < trials; trial++) {
        uint8_t *byte = &bytes.items[PREFIX_BYTES + jsi_hash_pair(trial, 0) % head_bytes], was = *byte;
        *byte = (uint8_t)jsi_hash_pair(trial, 1);
        bytes.count = CHECKSUM_AT;
        jsi_put_fixed(&bytes, jsi_hash_bytes(bytes.items + PREFIX_BYTES, head_bytes, stamp), 8);
        write_file(path.text, bytes.items, file_bytes);
        *byte = was;
        jsi_job *job = jsi_job_open(*folder, &one_host, &(jsi_workers){.threads = 1, .processes = 1}, NULL);
        if (job) json_decref(in_one_pass(job));
        jsi_job_close(job);
    }
    free(bytes.items);
}

static void a_run_with_tails_is_indexed_only_once_they_lie_still(void **folder) {
    write_run(*folder);
    jsi_hand_rank rank;
    assert_int_equal(remove(log_of(*folder, 20).text), 0);
    jsi_hand_open(&rank, *folder, "node20", 100, HOSTS * RANKS_PER_HOST);
    jsi_hand_flush(&rank, 0);
    size_t names_bytes = rank.packed.count;
    write_epoch(&rank, 0, 7 * JSI_S, NULL, 0);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_UNKNOWN, 7 * JSI_S));
    jsi_buffer bytes = read_file(log_of(*folder, 20).text);
    path_name tail = path_in(*folder, "node20.tail0");
    write_file(log_of(*folder, 20).text, bytes.items, names_bytes);
    write_file(tail.text, bytes.items + names_bytes, bytes.count - names_bytes);

    const struct timespec to_come = {.tv_sec = time(NULL) + 3600}, long_ago = {.tv_sec = 1};
    assert_int_equal(utimensat(AT_FDCWD, tail.text, (struct timespec[]){to_come, to_come}, 0), 0);
    json_t *expected = summary_of(*folder, &one_host);
    expect_near(row_at(expected, "per_rank", 0), "wall_s", 7, 1e-6);
    assert_false(has_index(*folder));
    assert_int_equal(utimensat(AT_FDCWD, tail.text, (struct timespec[]){long_ago, long_ago}, 0), 0);
    expect_summary(*folder, &one_host, expected);
    assert_true(has_index(*folder));
    expect_summary(*folder, &one_host, expected);
    json_decref(expected);
    free(bytes.items);
}

static void a_small_run_is_left_as_it_was_written(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(8, 10);
    write_job(&job, *folder, NULL);
    json_decref(summary_of(*folder, &the_start));
    assert_false(has_index(*folder));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_narrow_report_reads_little_more_than_its_share),
        IN_FOLDER(an_index_from_a_whole_or_a_narrow_report_changes_nothing),
        IN_FOLDER(a_stale_index_hides_no_change_to_the_files),
        IN_FOLDER(a_damaged_cut_or_blocked_index_changes_nothing),
        IN_FOLDER(an_index_that_came_with_the_run_is_not_read_past_its_start),
        IN_FOLDER(an_index_of_another_user_is_replaced),
        IN_FOLDER(the_index_respects_the_umask_and_follows_no_link_in_the_measurement),
        IN_FOLDER(a_head_changed_behind_a_sound_checksum_crashes_nothing),
        IN_FOLDER(a_run_with_tails_is_indexed_only_once_they_lie_still),
        IN_FOLDER(a_small_run_is_left_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
