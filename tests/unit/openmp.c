/* What the reports make of OpenMP threads, on runs that are worked out on paper. */
#include "format/openmp.h"
#include "reporting.h"

enum { THREADS = 4, EPOCHS = 100, SLOW_THREAD = 2, FAULT_BEGINS = 40, FAULT_ENDS = 60 };
static const double PASS_NS = 1e6, PROBE_NS = 8000;

typedef enum { HEALTHY, MORE_WORK, TAKEN_CORE, SLOW_CORE, ALL_SLOW, ALWAYS_MORE } trouble;

typedef struct {
    uint32_t region, join, clocks, probe, barrier;
} sites;

static jsi_edge_sum thread_edge(uint32_t thread, uint32_t site, jsi_omp_kind kind, uint64_t count, double work_ns,
                                double wait_ns) {
    jsi_edge_sum edge = jsi_hand_edge(thread, site, count, work_ns, wait_ns);
    edge.least_call_ns = 0;
    edge.flags = JSI_EDGE_OPENMP | (uint32_t)kind << JSI_EDGE_KIND_SHIFT;
    if (kind == JSI_OMP_PARALLEL) edge.flags |= JSI_EDGE_OUTERMOST | (thread ? 0 : JSI_EDGE_LEADS);
    return edge;
}

/* Regions follow each other with no gap, and with MPI a barrier. In the fault each takes twice as long. */
static void write_regions(jsi_hand_rank *rank, const sites *at, trouble kind, uint64_t number, bool is_culprit) {
    bool in_fault = kind == ALWAYS_MORE || (kind != HEALTHY && number >= FAULT_BEGINS && number < FAULT_ENDS);
    double step_ns = in_fault ? 2 * PASS_NS : PASS_NS, region_ns = is_culprit ? step_ns : PASS_NS;
    uint64_t count = (uint64_t)(JSI_EPOCH_NS / step_ns);
    jsi_epoch epoch = {number * JSI_EPOCH_NS, (number + 1) * JSI_EPOCH_NS, JSI_EPOCH_OPENMP, .unobserved = 0};
    epoch.metrics[JSI_MAIN_CPU_NS] = JSI_EPOCH_NS;
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        bool slow = in_fault && is_culprit && (thread == SLOW_THREAD || kind == ALL_SLOW);
        double work_ns = slow ? 2 * PASS_NS : PASS_NS, delay_ns = slow && kind == TAKEN_CORE ? JSI_EPOCH_NS / 2.0 : 0;
        JSI_PUSH(epoch.edges, thread_edge(thread, at->region, JSI_OMP_PARALLEL, count, work_ns, region_ns - work_ns));
        JSI_PUSH(epoch.edges, thread_edge(thread, at->join, JSI_OMP_JOIN, count, work_ns, step_ns - work_ns));
        JSI_PUSH(epoch.edges, thread_edge(thread, at->clocks, JSI_OMP_CLOCKS, 1, JSI_EPOCH_NS - delay_ns, delay_ns));
        JSI_PUSH(epoch.edges, thread_edge(thread, at->probe, JSI_OMP_PROBE, 1,
                                          slow && kind == SLOW_CORE ? 2 * PROBE_NS : PROBE_NS, 0));
    }
    if (at->barrier)
        JSI_PUSH(epoch.edges, jsi_hand_edge(at->barrier, at->barrier, count, region_ns, step_ns - region_ns));
    epoch.metrics[JSI_MPI_NS] = (uint64_t)((double)count * (step_ns - region_ns));
    jsi_write_epoch(&rank->summary, &epoch);
    free(epoch.edges.items);
}

/* The trouble is on the last rank. */
static jsi_job *job_with(const char *folder, trouble kind, uint32_t ranks) {
    for (uint32_t number = 0; number < ranks; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, folder, "a", number, ranks);
        jsi_write_attribute(&rank.names, "--openmp", "on");
        sites at = {0};
        at.region = jsi_hand_site(&rank, "omp parallel", JSI_CALL_OTHER, JSI_PATH_WHOLE);
        at.join = jsi_hand_site(&rank, "omp join", JSI_CALL_OTHER, JSI_PATH_WHOLE);
        at.clocks = jsi_hand_site(&rank, "omp clocks", JSI_CALL_OTHER, JSI_PATH_WHOLE);
        at.probe = jsi_hand_site(&rank, "omp probe", JSI_CALL_OTHER, JSI_PATH_WHOLE);
        if (ranks > 1) at.barrier = jsi_hand_site(&rank, "MPI_Barrier", JSI_CALL_BARRIER, JSI_PATH_WHOLE);
        for (uint64_t epoch = 0; epoch < EPOCHS; epoch++) write_regions(&rank, &at, kind, epoch, number + 1 == ranks);
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, EPOCHS * JSI_EPOCH_NS));
    }
    return open_job(folder, NULL);
}

static void expect_slow_thread(const char *folder, trouble kind, uint32_t ranks, const char *cause) {
    jsi_job *job = job_with(folder, kind, ranks);
    json_t *result = finish(job, REPORT(anomalies, job)), *found = row_at(result, "anomalies", 0);
    assert_int_equal(row_count(result, "anomalies"), 1);
    assert_string_equal(text_at(found, "cause"), cause);
    assert_int_equal(json_integer_value(row_at(found, "ranks", 0)), ranks - 1);
    assert_int_equal(row_count(found, "delayed_ranks"), ranks - 1);
    assert_true(jsi_starts_with(text_at(found, "headline"), "thread 2 of rank"));
    expect_near(found, "thread", SLOW_THREAD, 0);
    expect_near(found, "start_s", 4, 0.11);
    expect_near(found, "end_s", 6, 0.11);
    expect_near(found, "lost_s", 1, 0.1);
    json_decref(result);
}

static void a_thread_with_more_work_is_named(void **folder) { expect_slow_thread(*folder, MORE_WORK, 1, "slow_code"); }
static void a_thread_on_a_slow_core_is_named(void **folder) { expect_slow_thread(*folder, SLOW_CORE, 1, "slow_cpu"); }

/* All that the rank itself shows is more time between its calls. */
static void a_thread_that_lost_its_core_explains_its_rank(void **folder) {
    expect_slow_thread(*folder, TAKEN_CORE, 4, "cpu_contention");
}

static void expect_no_anomaly(const char *folder, trouble kind) {
    jsi_job *job = job_with(folder, kind, 1);
    json_t *result = finish(job, REPORT(anomalies, job));
    assert_int_equal(row_count(result, "anomalies"), 0);
    json_decref(result);
}

static void an_even_team_is_healthy(void **folder) { expect_no_anomaly(*folder, HEALTHY); }
static void a_phase_of_the_whole_team_is_no_anomaly(void **folder) { expect_no_anomaly(*folder, ALL_SLOW); }

/* Even work would take 1.25 of the 2 ms. */
static void a_thread_that_always_has_more_is_an_imbalance(void **folder) {
    jsi_job *job = job_with(*folder, ALWAYS_MORE, 1);
    json_t *result = finish(job, REPORT(anomalies, job)), *found = row_at(result, "anomalies", 0);
    expect_json(found, "cause", "\"imbalance\"");
    expect_near(found, "thread", SLOW_THREAD, 0);
    expect_near(found, "lost_s", 3.75, 0.05);
    json_decref(result);
}

static void variance_follows_the_slowest_thread(void **folder) {
    jsi_job *job = job_with(*folder, MORE_WORK, 1);
    json_t *result = finish(job, REPORT(variance, job)), *rank = row_at(result, "per_rank", 0);
    expect_near(rank, "slowest_thread", SLOW_THREAD, 0);
    assert_true(fabs(json_number_value(row_at(rank, "speed", FAULT_BEGINS / 2)) - 1) < 0.01);
    assert_true(fabs(json_number_value(row_at(rank, "speed", FAULT_BEGINS + 1)) - 0.5) < 0.01);
    json_decref(result);
}

/* Of 10 s, one thread of rank 1 works all, and the seven others 5 s. */
static void factors_split_between_mpi_and_openmp(void **folder) {
    jsi_job *job = job_with(*folder, ALWAYS_MORE, 2);
    json_t *result = finish(job, REPORT(efficiency, job));
    expect_near(result, "parallel", 45.0 / 80, 0.001);
    expect_near(json_object_get(result, "mpi"), "load_balance", 7.5 / 10, 0.001);
    expect_near(json_object_get(result, "openmp"), "load_balance", 45.0 / 60, 0.001);
    expect_json(json_object_get(result, "openmp"), "transfer", "null");
    json_decref(result);
}

static void regions_add_up_over_ranks(void **folder) {
    jsi_job *job = job_with(*folder, ALWAYS_MORE, 2);
    json_t *result = finish(job, REPORT(regions, job)), *region = row_at(result, "regions", 0);
    assert_int_equal(row_count(result, "regions"), 1);
    expect_near(region, "count", 10000, 0);
    expect_near(region, "time_s", 15, 0.01);
    expect_near(region, "wait_s", 15, 0.01);
    expect_near(region, "imbalance_s", 3.75, 0.01);
    expect_near(region, "slowest_rank", 1, 0);
    expect_near(region, "slowest_thread", SLOW_THREAD, 0);
    json_decref(result);
}

static void events_come_back_and_cut_ones_are_refused(void **unused) {
    jsi_omp_event events[] = {{1200, 5000, 7, JSI_OMP_LOCK, true}, {1000, 9000, 3, JSI_OMP_PARALLEL, false}};
    jsi_buffer out = {0};
    jsi_omp_events batch = {0};
    (void)unused;
    jsi_write_omp_events(&out, &(jsi_omp_events){5, {events, 2, 2}});
    const size_t header_bytes = 2;
    for (size_t size = 0; size <= out.count - header_bytes; size++) {
        jsi_cursor in = jsi_cursor_over(out.items + header_bytes, size);
        jsi_read_omp_events(&in, &batch);
        assert_int_equal(in.failed, size < out.count - header_bytes);
    }
    assert_int_equal(batch.thread, 5);
    assert_int_equal(batch.events.count, 2);
    JSI_EACH (read, batch.events) {
        const jsi_omp_event *written = &events[read - batch.events.items];
        assert_true(read->begin_ns == written->begin_ns && read->end_ns == written->end_ns &&
                    read->site == written->site && read->kind == written->kind && read->waiting == written->waiting);
    }
    free(out.items);
    free(batch.events.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_thread_with_more_work_is_named),
        IN_FOLDER(a_thread_on_a_slow_core_is_named),
        IN_FOLDER(a_thread_that_lost_its_core_explains_its_rank),
        IN_FOLDER(an_even_team_is_healthy),
        IN_FOLDER(a_phase_of_the_whole_team_is_no_anomaly),
        IN_FOLDER(a_thread_that_always_has_more_is_an_imbalance),
        IN_FOLDER(variance_follows_the_slowest_thread),
        IN_FOLDER(factors_split_between_mpi_and_openmp),
        IN_FOLDER(regions_add_up_over_ranks),
        cmocka_unit_test(events_come_back_and_cut_ones_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
