/* The log of a device's work, and what the reports make of it. */
#include "reporting.h"

#include "format/reader.h"
#include "sampler/devices/log.h"
#include "sampler/devices/windows.h"

enum { KERNEL, WAIT, EPOCHS = 100, RANKS = 4, CULPRIT = 2 };

static jsi_operation kernel_of(uint64_t items) {
    return (jsi_operation){KERNEL, JSI_KERNEL, .shape.items = {items, 1, 1}, .name = "stencil",
                           .device_name = "Fast 9000"};
}

static void work_on_several_queues_counts_once_towards_busy_time(void **state) {
    const uint64_t spans[][2] = {{10, 20}, {50, 60}, {30, 40}, {15, 35}, {52, 55}, {5, 8}};
    jsi_device_log book = {0};
    jsi_operation kernel = kernel_of(64);
    uint32_t id = jsi_device_log_number(&book, &kernel);
    (void)state;
    for (size_t i = 0; i < JSI_COUNT(spans); i++)
        jsi_device_log_add(&book, &(jsi_device_event){id, .begin_ns = spans[i][0], .end_ns = spans[i][1]});
    assert_int_equal(book.epochs[0].busy_ns[0], 3 + 30 + 10);
    jsi_device_log_free(&book);
}

static void work_that_is_reported_late_goes_to_the_epoch_in_which_it_ran(void **state) {
    jsi_device_log book = {0};
    jsi_operation kernel = kernel_of(64);
    uint32_t id = jsi_device_log_number(&book, &kernel);
    (void)state;
    for (uint64_t i = 0; i < 4; i++)
        jsi_device_log_close_epoch(&book, i * JSI_EPOCH_NS, (i + 1) * JSI_EPOCH_NS, 1 << 20);
    jsi_device_log_add(&book, &(jsi_device_event){id, .begin_ns = 120 * JSI_MS, .end_ns = 150 * JSI_MS});
    book.is_ending = true;
    jsi_buffer records = {0};
    jsi_device_log_summarise(&book, &records, true);
    jsi_reader reader = {0};
    jsi_reader_start(&reader, &records, 0, JSI_WANT(DEVICE_SUMS));
    const jsi_device_sums *sums = &jsi_reader_next(&reader)->device_sums;
    assert_true(sums->begin_ns == 100 * JSI_MS && sums->end_ns == 200 * JSI_MS && sums->busy_ns[0] == 30 * JSI_MS);
    assert_null(jsi_reader_next(&reader));
    jsi_reader_free(&reader);
    free(records.items);
    jsi_device_log_free(&book);
}

static void endless_shapes_and_names_keep_within_the_table(void **state) {
    jsi_device_log book = {0};
    (void)state;
    for (uint32_t i = 0; i < 4 * JSI_MAX_OPERATIONS; i++) {
        jsi_operation kernel = kernel_of(i + 1);
        kernel.path = i;
        assert_true(jsi_device_log_number(&book, &kernel) < JSI_MAX_OPERATIONS);
    }
    assert_true(book.lost_shapes && book.lost_names);
    jsi_device_log_free(&book);
}

static void a_day_of_sums_keeps_within_its_room(void **state) {
    const uint64_t room_bytes = 3200, day_ns = 86400 * JSI_S;
    jsi_device_log book = {0};
    jsi_operation kernel = kernel_of(64);
    uint32_t id = jsi_device_log_number(&book, &kernel);
    (void)state;
    for (uint64_t at_ns = 0; at_ns < day_ns; at_ns += JSI_S) {
        jsi_device_log_add(&book, &(jsi_device_event){id, .begin_ns = at_ns, .end_ns = at_ns + JSI_MS});
        jsi_device_log_close_epoch(&book, at_ns, at_ns + JSI_S, room_bytes);
    }
    assert_true(book.finished.count < room_bytes + 100);
    jsi_device_log_free(&book);
}

typedef struct {
    double all, recorded, estimate;
} launches;

/* Each costs 2 us while it is recorded, and the budget is 1%. A record stands for 100, runs in the epoch after its
 * launch and comes in the next. The windows lag 3 ms behind the epochs. */
static launches launch_in_windows(uint64_t first_epoch, uint64_t epochs, double (*launches_in)(uint64_t epoch)) {
    const uint64_t lag_ns = 3 * JSI_MS;
    jsi_device_windows windows = {0};
    jsi_device_log book = {0};
    jsi_operation kernel = kernel_of(64);
    uint32_t id = jsi_device_log_number(&book, &kernel);
    launches sum = {0};
    double unreported[2] = {0};
    for (uint64_t i = 0; i < epochs + 2; i++) {
        double *due = &unreported[i % 2];
        bool takes = jsi_takes_epoch(&windows, first_epoch + i, 2000 * *due, 0.01);
        jsi_device_log_pause(&book, !takes, i * JSI_EPOCH_NS + lag_ns);
        for (uint64_t record = 0, count = (uint64_t)*due / 100; record < count; record++) {
            uint64_t launched_ns = (i - 2) * JSI_EPOCH_NS + lag_ns + record * JSI_EPOCH_NS / count;
            jsi_device_log_add(&book, &(jsi_device_event){id, .launched_ns = launched_ns, launched_ns + JSI_EPOCH_NS,
                                                          launched_ns + JSI_EPOCH_NS + 1000});
        }
        jsi_device_log_close_epoch(&book, i * JSI_EPOCH_NS, (i + 1) * JSI_EPOCH_NS, 1 << 30);
        sum.all += i < epochs ? launches_in(i) : 0;
        sum.recorded += *due = takes && i < epochs ? launches_in(i) : 0;
    }
    jsi_buffer records = {0};
    jsi_reader reader = {0};
    book.is_ending = true;
    jsi_device_log_summarise(&book, &records, true);
    jsi_reader_start(&reader, &records, 0, JSI_WANT(DEVICE_SUMS));
    for (const jsi_record *record; (record = jsi_reader_next(&reader));)
        sum.estimate += 100 * (double)record->device_sums.sums.items[0].count;
    jsi_reader_free(&reader);
    free(records.items);
    jsi_device_log_free(&book);
    return sum;
}

static double few(uint64_t epoch) { return epoch == 50 ? 40000 : 400; }
static double steady(uint64_t epoch) { return (void)epoch, 6000; }
static double in_rhythm(uint64_t epoch) { return epoch % 16 < 4 ? 20000 : 0; }
static double in_a_burst(uint64_t epoch) { return epoch < 10 ? 20000 : 0; }

static void windows_keep_the_budget_and_favour_no_phase(void **state) {
    (void)state;
    launches sum = launch_in_windows(12345, 1000, few);
    assert_true(sum.recorded == sum.all && sum.estimate == sum.all);
    sum = launch_in_windows(12345, 36000, steady);
    assert_in_range(2000 * sum.recorded, 0.005 * 3600e9, 0.01 * 3600e9);
    assert_float_equal(sum.estimate / sum.all, 1, 0.01);
    sum = launch_in_windows(12345, 360000, in_rhythm);
    assert_true(2000 * sum.recorded < 0.013 * 36000e9);
    assert_float_equal(sum.estimate / sum.all, 1, 0.1);
    for (uint64_t run = 0; run < 1000; run++) {
        sum = launch_in_windows(1001 * run, 120, steady);
        assert_float_equal(sum.estimate / sum.all, 1, 0.04);
        sum = launch_in_windows(1001 * run, 200, in_a_burst);
        assert_in_range(sum.estimate, 0.95 * sum.all, 2 * sum.all);
    }
}

static void a_busier_ranks_windows_are_among_those_of_the_others(void **state) {
    jsi_device_windows busy = {0}, busier = {0};
    bool took[2][2] = {{false}};
    unsigned counts[2] = {0};
    (void)state;
    for (uint64_t i = 0; i < 1024 + 6400; i++) {
        bool *two = took[i % 2];
        two[0] = jsi_takes_epoch(&busy, i, two[0] ? 3e6 : 0, 0.01);
        two[1] = jsi_takes_epoch(&busier, i, two[1] ? 12e6 : 0, 0.01);
        if (i < 1024) continue;
        assert_true(two[0] || !two[1]);
        counts[0] += two[0], counts[1] += two[1];
    }
    assert_true(counts[0] == 6400 / 4 && counts[1] == 6400 / 16);
}

/* A step is host work, launches that the host waits for, and a collective. */
typedef struct {
    double host_ms, kernel_ms, launches;
} step;

static const step USUAL = {1, 4, 1};

typedef struct {
    step fault;
    uint64_t first_epoch, end_epoch;
    uint32_t ranks;
    bool serial;
} plan;

static double length_ms(step of) { return of.host_ms + of.launches * of.kernel_ms; }

static void write_rank_epoch(jsi_hand_rank *rank, uint32_t site, uint64_t number, step own, step slowest) {
    double steps = 100 / length_ms(slowest), device_ns = steps * own.launches * own.kernel_ms * 1e6;
    jsi_edge_sum edge =
        jsi_hand_edge(site, site, (uint64_t)steps, length_ms(own) * 1e6, (length_ms(slowest) - length_ms(own)) * 1e6);
    jsi_epoch epoch = {number * JSI_EPOCH_NS, (number + 1) * JSI_EPOCH_NS, .edges = {&edge, site != 0, 1}};
    epoch.metrics[JSI_MPI_NS] = (uint64_t)edge.call_ns;
    epoch.metrics[JSI_MAIN_CPU_NS] = JSI_EPOCH_NS - (uint64_t)device_ns;
    epoch.metrics[JSI_SLEEPS] = (uint64_t)steps;
    epoch.metrics[JSI_PROBE_NS] = 8000;
    epoch.metrics[JSI_PROBES] = 1;
    jsi_write_epoch(&rank->summary, &epoch);
    uint64_t count = (uint64_t)(steps * own.launches);
    jsi_operation_sum sums[] = {{KERNEL, count, 0, count, (uint64_t)device_ns},
                                {WAIT, (uint64_t)steps, 0, (uint64_t)steps, (uint64_t)device_ns}};
    jsi_write_device_sums(&rank->summary,
                          &(jsi_device_sums){epoch.begin_ns, epoch.end_ns, 1, {(uint64_t)device_ns}, {sums, 2, 2}});
}

static jsi_job *run_job(const char *folder, plan planted, const jsi_scope *scope) {
    for (uint32_t number = 0; number < planted.ranks; number++) {
        jsi_hand_rank rank;
        jsi_operation kernel = kernel_of(64);
        jsi_hand_open(&rank, folder, "node", number, planted.ranks);
        jsi_write_attribute(&rank.names, "--gpu", "on");
        jsi_write_operation(&rank.summary, &kernel);
        jsi_write_operation(&rank.summary,
                            &(jsi_operation){WAIT, JSI_DEVICE_WAIT, .name = "clFinish", .device_name = ""});
        uint32_t site = planted.serial ? 0 : jsi_hand_site(&rank, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, JSI_PATH_WHOLE);
        for (uint64_t i = 0; i < EPOCHS; i++) {
            step slowest = i >= planted.first_epoch && i < planted.end_epoch ? planted.fault : USUAL;
            write_rank_epoch(&rank, site, i, number == CULPRIT % planted.ranks ? slowest : USUAL, slowest);
        }
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, EPOCHS * JSI_EPOCH_NS));
    }
    return open_job(folder, scope);
}

static json_t *only_anomaly(const char *folder, plan planted, const char *cause, const char *kernel) {
    jsi_job *job = run_job(folder, planted, NULL);
    json_t *result = finish(job, REPORT(anomalies, job)), *anomaly = json_incref(row_at(result, "anomalies", 0));
    assert_int_equal(row_count(result, "anomalies"), 1);
    assert_string_equal(text_at(anomaly, "cause"), cause);
    assert_string_equal(text_at(anomaly, "kernel") ? text_at(anomaly, "kernel") : "", kernel);
    json_decref(result);
    return anomaly;
}

static void a_kernel_that_turns_slow_is_the_devices_fault(void **folder) {
    json_t *anomaly = only_anomaly(*folder, (plan){{1, 9, 1}, 30, 60, .ranks = RANKS}, "device", "stencil");
    expect_json(anomaly, "ranks", "[2]");
    expect_json(anomaly, "delayed_ranks", "[0,1,3]");
    expect_near(anomaly, "start_s", 3, 0.11);
    expect_near(anomaly, "end_s", 6, 0.11);
    expect_near(anomaly, "lost_s", 1.5, 0.1);
    json_decref(anomaly);
}

static void a_device_that_is_always_slow_is_found_among_its_peers(void **folder) {
    json_t *anomaly = only_anomaly(*folder, (plan){{1, 9, 1}, 0, EPOCHS, .ranks = RANKS}, "device", "stencil");
    expect_near(anomaly, "lost_s", 5, 0.3);
    json_decref(anomaly);
}

static void a_slow_kernel_is_found_without_mpi(void **folder) {
    json_t *anomaly = only_anomaly(*folder, (plan){{1, 9, 1}, 30, 60, 1, true}, "device", "stencil");
    expect_near(anomaly, "lost_s", 1.5, 0.1);
    json_decref(anomaly);
}

static void waiting_for_more_launches_is_neither_blocking_nor_a_slow_kernel(void **folder) {
    json_decref(only_anomaly(*folder, (plan){{1, 4, 6}, 30, 60, .ranks = RANKS}, "device", ""));
}

static void slow_host_code_is_not_the_devices_fault(void **folder) {
    json_decref(only_anomaly(*folder, (plan){{6, 4, 1}, 30, 60, .ranks = RANKS}, "slow_code", ""));
}

static void healthy_devices_give_no_finding(void **folder) {
    jsi_job *job = run_job(*folder, (plan){.ranks = RANKS}, NULL);
    json_t *result = finish(job, REPORT(anomalies, job));
    assert_int_equal(row_count(result, "anomalies"), 0);
    json_decref(result);
}

static void variance_gives_each_devices_speed(void **folder) {
    jsi_job *job = run_job(*folder, (plan){{1, 9, 1}, 30, 60, .ranks = RANKS}, NULL);
    json_t *result = finish(job, REPORT(variance, job)), *slowest = row_at(result, "devices", 0);
    expect_json(slowest, "rank", "2");
    expect_json(slowest, "kernel", "\"stencil\"");
    assert_float_equal(json_number_value(row_at(slowest, "speed", 45)), 4 / 9.0, 0.01);
    assert_float_equal(json_number_value(row_at(slowest, "speed", 80)), 1, 0.01);
    expect_json(row_at(result, "devices", 1), "cause", "null");
    json_decref(result);
}

static void a_span_has_its_share_of_kernels_idling_and_waiting(void **folder) {
    jsi_scope scope = {.from_ns = 2050 * JSI_MS, .until_ns = 4050 * JSI_MS};
    jsi_job *job = run_job(*folder, (plan){.ranks = RANKS}, &scope);
    json_t *result = finish(job, REPORT(kernels, job));
    expect_json(row_at(result, "kernels", 0), "count", "1600");
    expect_near(result, "idle_share", 0.2, 0.001);
    expect_near(result, "wait_s", RANKS * 1.6, 0.001);
    json_decref(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_on_several_queues_counts_once_towards_busy_time),
        cmocka_unit_test(work_that_is_reported_late_goes_to_the_epoch_in_which_it_ran),
        cmocka_unit_test(endless_shapes_and_names_keep_within_the_table),
        cmocka_unit_test(a_day_of_sums_keeps_within_its_room),
        cmocka_unit_test(windows_keep_the_budget_and_favour_no_phase),
        cmocka_unit_test(a_busier_ranks_windows_are_among_those_of_the_others),
        IN_FOLDER(a_kernel_that_turns_slow_is_the_devices_fault),
        IN_FOLDER(a_device_that_is_always_slow_is_found_among_its_peers),
        IN_FOLDER(a_slow_kernel_is_found_without_mpi),
        IN_FOLDER(waiting_for_more_launches_is_neither_blocking_nor_a_slow_kernel),
        IN_FOLDER(slow_host_code_is_not_the_devices_fault),
        IN_FOLDER(healthy_devices_give_no_finding),
        IN_FOLDER(variance_gives_each_devices_speed),
        IN_FOLDER(a_span_has_its_share_of_kernels_idling_and_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
