/* Whole-job estimates, against jobs whose true profile is known. */
#include "reporting.h"

static volatile int landmark;
static void top(void) { landmark = 1; }
static void first_kernel(void) { landmark = 2; }
static void second_kernel(void) { landmark = 3; }

typedef struct {
    jsi_hand_rank out;
    uint32_t first, second;
} player;

static double chance_of(uint64_t seed, uint64_t which) { return (double)(jsi_hash_pair(seed, which) >> 11) * 0x1p-53; }

/* A rank that computes 80% of the time, and spends the rest in `call`. */
static void start(player *rank, const char *folder, uint32_t number, uint32_t count, const char *call, double seconds) {
    jsi_hand_open(&rank->out, folder, "a", number, count);
    uint32_t root = jsi_hand_frame(&rank->out, JSI_PATH_WHOLE, top);
    rank->first = jsi_hand_frame(&rank->out, root, first_kernel);
    rank->second = jsi_hand_frame(&rank->out, root, second_kernel);
    uint32_t site = jsi_hand_site(&rank->out, call, JSI_CALL_BARRIER, root);
    jsi_edge_sum edge = jsi_hand_edge(site, site, 1, 0.8e9 * seconds, 0.2e9 * seconds);
    write_epoch(&rank->out, 0, (uint64_t)(seconds * 1e9), &edge, 1);
}

/* A window that stands for one second, with 100 samples. */
static void add_window(player *rank, uint64_t second, jsi_window_reason reason, double chance, unsigned in_first,
                       uint32_t flags) {
    uint64_t begin_ns = second * JSI_S, length_ns = (uint64_t)(chance * 1e9);
    jsi_write_window(&rank->out.detail, &(jsi_window_record){begin_ns, begin_ns + length_ns, begin_ns, second, reason,
                                                             JSI_SOURCE_PERF, .chance = chance});
    for (unsigned i = 0; i < 100; i++)
        jsi_write_sample(
            &rank->out.detail,
            &(jsi_sample){begin_ns, length_ns / 100, 0, i < in_first ? rank->first : rank->second, .flags = flags},
            i ? begin_ns : 0);
}

static void end(player *rank, uint64_t seconds) {
    assert_true(jsi_hand_close(&rank->out, JSI_ENDED_FINALIZED, seconds * JSI_S));
}

static json_t *hotspots_of(const char *folder) {
    jsi_job *job = open_job(folder, NULL);
    return finish(job, REPORT(hotspots, job));
}

static json_t *function(const json_t *result, const char *name) { return row_with(result, "functions", "name", name); }

static void samples_weigh_by_chance_and_scale_to_the_exact_time_of_all_ranks(void **folder) {
    for (uint32_t number = 0; number < 4; number++) {
        player rank;
        start(&rank, *folder, number, 4, "MPI_Barrier", 10);
        for (uint64_t second = 0; number == 2 && second < 10; second++)
            add_window(&rank, second, JSI_WINDOW_PLANNED, second ? 0.1 : 1, second ? 0 : 100, JSI_SAMPLE_MAIN);
        if (number == 2) add_window(&rank, 9, JSI_WINDOW_PLANNED, 0.1, 100, JSI_SAMPLE_MAIN | JSI_SAMPLE_IN_MPI);
        add_window(&rank, 9, JSI_WINDOW_PROMOTED, 1, 100, JSI_SAMPLE_MAIN);
        end(&rank, 10);
    }
    json_t *result = hotspots_of(*folder);
    expect_near(function(result, "first_kernel"), "self_s", 3.2, 1e-6);
    expect_near(function(result, "second_kernel"), "self_s", 28.8, 1e-6);
    expect_near(function(result, "MPI_Barrier"), "self_s", 8, 0.01);
    expect_near(function(result, "MPI_Barrier"), "self_low_s", 8, 0.01);
    expect_near(function(result, "top"), "total_s", 40, 0.01);
    expect_near(function(result, "top"), "self_s", 0, 0);
    expect_near(result, "unobserved_s", 0, 0);
    json_decref(result);
}

static void extra_work_on_an_unsampled_rank_widens_the_interval(void **folder) {
    player rank;
    start(&rank, *folder, 0, 2, "MPI_Barrier", 10);
    for (uint64_t second = 0; second < 10; second++)
        add_window(&rank, second, JSI_WINDOW_PLANNED, 0.1, 100, JSI_SAMPLE_MAIN);
    end(&rank, 10);
    /* The other rank spends 2 s more, in code of its own, in place of waiting. */
    jsi_hand_open(&rank.out, *folder, "a", 1, 2);
    uint32_t root = jsi_hand_frame(&rank.out, JSI_PATH_WHOLE, top);
    uint32_t site = jsi_hand_site(&rank.out, "MPI_Barrier", JSI_CALL_BARRIER, root);
    jsi_edge_sum edge = jsi_hand_edge(site, site, 1, 10e9, 0);
    write_epoch(&rank.out, 0, 10 * JSI_S, &edge, 1);
    end(&rank, 10);
    json_t *result = hotspots_of(*folder);
    assert_true(number_at(function(result, "first_kernel"), "self_low_s") <= 16);
    assert_true(number_at(function(result, "first_kernel"), "self_low_s") > 14);
    json_decref(result);
}

static void a_group_that_nobody_traced_is_not_guessed(void **folder) {
    for (uint32_t number = 0; number < 5; number++) {
        player rank;
        start(&rank, *folder, number, 5, number < 3 ? "MPI_Barrier" : "MPI_Reduce", 1);
        if (number == 1) add_window(&rank, 0, JSI_WINDOW_PLANNED, 1, 100, JSI_SAMPLE_MAIN);
        end(&rank, 1);
    }
    json_t *result = hotspots_of(*folder);
    expect_near(function(result, "first_kernel"), "self_s", 2.4, 1e-6);
    expect_near(result, "unobserved_s", 1.6, 1e-6);
    expect_json(row_at(result, "groups", 1), "ranks", "[3,4]");
    expect_json(row_at(result, "groups", 1), "observed", "false");
    json_decref(result);
}

static void without_samples_functions_have_no_times(void **folder) {
    player rank;
    start(&rank, *folder, 0, 1, "MPI_Barrier", 1);
    end(&rank, 1);
    json_t *result = hotspots_of(*folder);
    expect_json(function(result, "top"), "self_s", "null");
    expect_near(function(result, "MPI_Barrier"), "self_s", 0.2, 0.001);
    json_decref(result);
}

static void other_threads_scale_to_their_cpu_time(void **folder) {
    player rank;
    start(&rank, *folder, 0, 1, "MPI_Barrier", 1);
    jsi_write_epoch(&rank.out.summary, &(jsi_epoch){JSI_S, JSI_S, .metrics = {[JSI_OTHER_CPU_NS] = 3 * JSI_S}});
    add_window(&rank, 0, JSI_WINDOW_PLANNED, 1, 100, JSI_SAMPLE_MAIN);
    add_window(&rank, 0, JSI_WINDOW_PLANNED, 1, 50, 0);
    end(&rank, 1);
    json_t *result = hotspots_of(*folder);
    expect_near(function(result, "first_kernel"), "self_s", 0.8 + 1.5, 1e-6);
    json_decref(result);
}

static void samples_that_stop_early_get_a_warning(void **folder) {
    player rank;
    start(&rank, *folder, 0, 1, "MPI_Barrier", 10);
    add_window(&rank, 0, JSI_WINDOW_PLANNED, 1, 50, JSI_SAMPLE_MAIN);
    end(&rank, 10);
    json_t *result = hotspots_of(*folder);
    assert_true(warns_of(result, "less than half"));
    assert_true(number_at(function(result, "first_kernel"), "self_low_s") < 1);
    json_decref(result);
}

enum { TRIALS = 100, RANKS = 32, SECONDS = 20, TRACED_EVERY = 8 };

/* The first kernel's share differs by rank, and by tenth of a second on all ranks together. Returns its true time. */
static double write_trial(const char *folder, uint64_t seed, double by_rank, double by_time) {
    double true_s = 0;
    for (uint32_t number = 0; number < RANKS; number++) {
        player rank;
        start(&rank, folder, number, RANKS, "MPI_Barrier", SECONDS);
        for (uint64_t tenth = 0; tenth < 10 * SECONDS; tenth++) {
            double share =
                0.5 + by_rank * (chance_of(seed, number) - 0.5) + by_time * (chance_of(seed + 1, tenth) - 0.5);
            true_s += 0.08 * share;
            if (number % TRACED_EVERY || tenth % 10) continue;
            unsigned hits = 0;
            for (uint64_t i = 0; i < 100; i++) hits += chance_of(seed + 2, (tenth * RANKS + number) * 100 + i) < share;
            add_window(&rank, tenth / 10, JSI_WINDOW_PLANNED, 0.1, hits, JSI_SAMPLE_MAIN);
        }
        end(&rank, SECONDS);
    }
    return true_s;
}

static void expect_coverage(const char *folder, double by_rank, double by_time, double widest_share) {
    unsigned held = 0;
    double widths = 0;
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        double true_s = write_trial(folder, 3 * trial, by_rank, by_time);
        json_t *result = hotspots_of(folder);
        double low_s = number_at(function(result, "first_kernel"), "self_low_s");
        double high_s = number_at(function(result, "first_kernel"), "self_high_s");
        held += low_s <= true_s && true_s <= high_s;
        widths += (high_s - low_s) / true_s;
        json_decref(result);
        remove(path_in(folder, "a.jsi").text);
    }
    print_message("held %u of %d, mean width %.3f of the truth\n", held, TRIALS, widths / TRIALS);
    assert_in_range(held, 90, TRIALS);
    assert_true(widths / TRIALS < widest_share);
}

static void intervals_hold_the_truth_where_ranks_differ(void **folder) { expect_coverage(*folder, 0.3, 0, 0.6); }
static void intervals_hold_the_truth_where_windows_differ(void **folder) { expect_coverage(*folder, 0, 0.6, 0.4); }
static void intervals_are_narrow_where_nothing_differs(void **folder) { expect_coverage(*folder, 0, 0, 0.1); }

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(samples_weigh_by_chance_and_scale_to_the_exact_time_of_all_ranks),
        IN_FOLDER(extra_work_on_an_unsampled_rank_widens_the_interval),
        IN_FOLDER(a_group_that_nobody_traced_is_not_guessed),
        IN_FOLDER(without_samples_functions_have_no_times),
        IN_FOLDER(other_threads_scale_to_their_cpu_time),
        IN_FOLDER(samples_that_stop_early_get_a_warning),
        IN_FOLDER(intervals_hold_the_truth_where_ranks_differ),
        IN_FOLDER(intervals_hold_the_truth_where_windows_differ),
        IN_FOLDER(intervals_are_narrow_where_nothing_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
