/* The estimated critical path of one rank that computes for 10 s, in epochs of 100 ms. */
#include "reporting.h"

#define EPOCH_NS (100 * JSI_MS)

static volatile int sink;
static void usual_work(void) { sink = 1; }
static void extra_work(void) { sink = 2; }

/* Times are in epochs. Of every four samples, `extra` are in the extra work. */
typedef struct {
    uint64_t begin, end, extra;
    jsi_window_reason reason;
    double chance;
} window;

static void write_samples(jsi_hand_rank *rank, window traced) {
    uint32_t usual = jsi_hand_frame(rank, JSI_PATH_WHOLE, usual_work);
    uint32_t extra = jsi_hand_frame(rank, JSI_PATH_WHOLE, extra_work);
    uint64_t begin_ns = traced.begin * EPOCH_NS, end_ns = traced.end * EPOCH_NS;
    jsi_write_window(&rank->detail, &(jsi_window_record){begin_ns, end_ns, begin_ns, traced.begin, traced.reason,
                                                         JSI_SOURCE_PERF_USER, .chance = traced.chance});
    for (uint64_t i = 0, previous_ns = 0; begin_ns + i * JSI_MS < end_ns; i++) {
        jsi_sample sample = {begin_ns + i * JSI_MS, JSI_MS, 0, i % 4 < traced.extra ? extra : usual,
                             .flags = JSI_SAMPLE_MAIN};
        jsi_write_sample(&rank->detail, &sample, previous_ns);
        previous_ns = sample.time_ns;
    }
}

/* From 3 s to 6 s the rank's steps are four times as long. The times are in seconds. */
static void expect_path(const char *folder, window first, window second, double extra_s, double usual_s) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", 0, 1);
    uint32_t site = jsi_hand_site(&rank, "MPI_Barrier", JSI_CALL_BARRIER, JSI_PATH_WHOLE);
    for (uint64_t epoch = 0; epoch < 100; epoch++) {
        uint64_t calls = epoch >= 30 && epoch < 60 ? 25 : 100;
        jsi_edge_sum edge = jsi_hand_edge(site, site, calls, (double)EPOCH_NS / (double)calls, 0);
        write_epoch(&rank, epoch * EPOCH_NS, (epoch + 1) * EPOCH_NS, &edge, 1);
    }
    write_samples(&rank, first);
    write_samples(&rank, second);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, 100 * EPOCH_NS));
    jsi_job *job = open_job(folder, NULL);
    json_t *result = finish(job, REPORT(waits, job));
    expect_near(row_with(result, "critical_path", "function", "extra_work"), "time_s", extra_s, 0.01);
    expect_near(row_with(result, "critical_path", "function", "usual_work"), "time_s", usual_s, 0.01);
    double all_s = 0;
    for (size_t i = 0; i < row_count(result, "critical_path"); i++)
        all_s += number_at(row_at(result, "critical_path", i), "time_s");
    assert_true(fabs(all_s - 10) < 0.01);
    json_decref(result);
}

static void promoted_samples_stand_only_for_their_slow_spell(void **folder) {
    expect_path(*folder, (window){33, 43, 3, JSI_WINDOW_PROMOTED, 1}, (window){53, 55, 3, JSI_WINDOW_PROMOTED, 1}, 2.25,
                0.75);
}

static void a_glimpse_does_not_stand_for_a_long_spell(void **folder) {
    expect_path(*folder, (window){33, 43, 3, JSI_WINDOW_PROMOTED, 1}, (window){60, 61, 0, JSI_WINDOW_PROMOTED, 1}, 2.25,
                0.75 + 1);
}

static void planned_samples_stand_for_the_rest(void **folder) {
    expect_path(*folder, (window){10, 11, 0, JSI_WINDOW_PLANNED, 0.1}, (window){33, 43, 3, JSI_WINDOW_PROMOTED, 1},
                2.25, 7.75);
}

static void the_first_interval_counts_no_more_for_being_traced_whole(void **folder) {
    expect_path(*folder, (window){0, 10, 4, JSI_WINDOW_PLANNED, 1}, (window){70, 79, 0, JSI_WINDOW_PLANNED, 0.1}, 1, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(promoted_samples_stand_only_for_their_slow_spell),
        IN_FOLDER(a_glimpse_does_not_stand_for_a_long_spell),
        IN_FOLDER(planned_samples_stand_for_the_rest),
        IN_FOLDER(the_first_interval_counts_no_more_for_being_traced_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
