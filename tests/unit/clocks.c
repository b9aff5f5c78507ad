/* What the reports make of the devices' readings alone, in a job without --gpu. */
#include "reporting.h"

#include "base/text.h"
#include "format/devices.h"

enum { SECONDS = 30, RANKS = 4, CULPRIT = 2, ALL = RANKS, HIGHEST_MHZ = 2000, USUAL_MHZ = 1800 };

/* A step is 1 ms on the host, a wait for the device that no rank sees, and a collective. */
typedef struct {
    uint32_t rank, first_s, end_s;
    uint32_t reasons, clock_mhz;
    double device_ms, host_ms; /* of that rank at that time, if not 0 */
    uint32_t ranks;
    bool hides_busy_time;
    const jsi_scope *scope;
} plan;

static bool is_hit(plan planted, uint32_t rank, uint64_t second) {
    return (planted.rank == ALL || planted.rank == rank) && second >= planted.first_s && second < planted.end_s;
}

static double step_ms(plan planted, uint32_t rank, uint64_t second) {
    bool hit = is_hit(planted, rank, second);
    return (hit && planted.device_ms ? planted.device_ms : 4) + (hit && planted.host_ms ? planted.host_ms : 1);
}

static void write_second(jsi_hand_rank *rank, uint32_t number, uint32_t site, plan planted, uint64_t second) {
    double own_ms = step_ms(planted, number, second), slowest_ms = step_ms(planted, planted.rank, second);
    for (uint64_t at_ns = second * JSI_S; at_ns < (second + 1) * JSI_S; at_ns += JSI_EPOCH_NS) {
        jsi_edge_sum edge =
            jsi_hand_edge(site, site, (uint64_t)(100 / slowest_ms), own_ms * 1e6, (slowest_ms - own_ms) * 1e6);
        jsi_epoch epoch = {at_ns, at_ns + JSI_EPOCH_NS, .edges = {&edge, 1, 1}};
        epoch.metrics[JSI_MPI_NS] = (uint64_t)edge.call_ns;
        epoch.metrics[JSI_MAIN_CPU_NS] = JSI_EPOCH_NS;
        epoch.metrics[JSI_PROBE_NS] = 8000;
        epoch.metrics[JSI_PROBES] = 1;
        jsi_write_epoch(&rank->summary, &epoch);
    }
    bool hit = is_hit(planted, number, second);
    char name[JSI_DEVICE_NAME_BYTES];
    jsi_print(name, sizeof name, "Fast 9000 (0000:B0:00.0, GPU-%u)", number);
    jsi_write_device_health(&rank->summary,
                            &(jsi_device_health){second * JSI_S, (second + 1) * JSI_S, hit ? planted.reasons : 0,
                                                 hit ? planted.clock_mhz : USUAL_MHZ, HIGHEST_MHZ, 70, 300000, 300000,
                                                 planted.hides_busy_time ? JSI_BUSY_UNREAD : 80, name});
}

static json_t *anomalies_of(const char *folder, plan planted, size_t count) {
    uint32_t ranks = planted.ranks ? planted.ranks : RANKS;
    for (uint32_t number = 0; number < ranks; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, folder, "node", number, ranks);
        jsi_write_attribute(&rank.names, JSI_KEY_RUNTIMES, "cuda");
        uint32_t site = jsi_hand_site(&rank, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, JSI_PATH_WHOLE);
        for (uint64_t second = 0; second < SECONDS; second++) write_second(&rank, number, site, planted, second);
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, SECONDS * JSI_S));
    }
    jsi_job *job = open_job(folder, planted.scope);
    json_t *result = finish(job, REPORT(anomalies, job));
    assert_int_equal(row_count(result, "anomalies"), count);
    assert_int_equal(row_count(result, "bottlenecks"), 0);
    json_t *first = count ? json_incref(row_at(result, "anomalies", 0)) : NULL;
    json_decref(result);
    return first;
}

static void expect_device(json_t *anomaly, const char *ranks, const char *reasons, double lost_s, bool is_bound) {
    assert_string_equal(text_at(anomaly, "cause"), "device");
    expect_json(anomaly, "ranks", ranks);
    expect_json(anomaly, "throttle_reasons", reasons);
    expect_near(anomaly, "lost_s", lost_s, lost_s / 10);
    assert_int_equal(strstr(text_at(anomaly, "headline"), "up to") != NULL, is_bound);
    json_decref(anomaly);
}

static void a_hot_device_is_not_slow_code(void **folder) {
    json_t *anomaly = anomalies_of(*folder, (plan){CULPRIT, 10, 20, JSI_TOO_HOT, .clock_mhz = 800, 9}, 1);
    expect_json(anomaly, "delayed_ranks", "[0,1,3]");
    assert_non_null(strstr(text_at(anomaly, "device"), "GPU-2"));
    expect_device(anomaly, "[2]", "[\"too_hot\"]", 5, false);
}

static void a_device_that_is_always_capped_below_its_peers_is_no_imbalance(void **folder) {
    expect_device(anomalies_of(*folder, (plan){CULPRIT, 0, SECONDS, JSI_POWER_CAP, .clock_mhz = 800, 9}, 1), "[2]",
                  "[\"power_cap\"]", 15, false);
}

static void where_no_rank_stands_out_the_cost_is_a_bound(void **folder) {
    expect_device(anomalies_of(*folder, (plan){CULPRIT, 0, SECONDS, JSI_POWER_BRAKE, .clock_mhz = 900}, 1), "[2]",
                  "[\"power_brake\"]", 0.8 * SECONDS / 2, true);
}

static void a_lone_device_is_held_against_its_highest_clock(void **folder) {
    expect_device(anomalies_of(*folder, (plan){0, 0, SECONDS, JSI_TOO_HOT, .clock_mhz = 1000, .ranks = 1}, 1), "[0]",
                  "[\"too_hot\"]", 0.8 * SECONDS / 2, true);
}

static void devices_that_overheat_together_are_one_finding(void **folder) {
    expect_device(anomalies_of(*folder, (plan){ALL, 10, 20, JSI_TOO_HOT, .clock_mhz = 800, 9}, 1), "[0,1,2,3]",
                  "[\"too_hot\"]", 5, false);
}

static void heat_counts_where_the_busy_time_is_unknown(void **folder) {
    plan planted = {CULPRIT, 10, 20, JSI_TOO_HOT, .clock_mhz = 800, 9, .hides_busy_time = true};
    expect_device(anomalies_of(*folder, planted, 1), "[2]", "[\"too_hot\"]", 5, false);
}

static void a_rank_alone_in_scope_is_still_held_against_its_peers(void **folder) {
    jsi_scope scope = {.ranks = {&(jsi_rank_range){CULPRIT, CULPRIT}, 1, 1}, .until_ns = UINT64_MAX};
    plan planted = {CULPRIT, 0, SECONDS, JSI_POWER_CAP, .clock_mhz = 900, .scope = &scope};
    expect_device(anomalies_of(*folder, planted, 1), "[2]", "[\"power_cap\"]", 0.8 * SECONDS / 2, true);
}

static void a_power_limit_that_all_meet_is_no_fault(void **folder) {
    anomalies_of(*folder, (plan){ALL, 0, SECONDS, JSI_POWER_CAP, .clock_mhz = 1200}, 0);
}

static void a_slightly_lower_clock_does_not_excuse_slow_code(void **folder) {
    json_t *anomaly = anomalies_of(*folder, (plan){CULPRIT, 10, 20, JSI_TOO_HOT, .clock_mhz = 1700, .host_ms = 6}, 1);
    assert_string_equal(text_at(anomaly, "cause"), "slow_code");
    json_decref(anomaly);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_hot_device_is_not_slow_code),
        IN_FOLDER(a_device_that_is_always_capped_below_its_peers_is_no_imbalance),
        IN_FOLDER(where_no_rank_stands_out_the_cost_is_a_bound),
        IN_FOLDER(a_lone_device_is_held_against_its_highest_clock),
        IN_FOLDER(devices_that_overheat_together_are_one_finding),
        IN_FOLDER(heat_counts_where_the_busy_time_is_unknown),
        IN_FOLDER(a_rank_alone_in_scope_is_still_held_against_its_peers),
        IN_FOLDER(a_power_limit_that_all_meet_is_no_fault),
        IN_FOLDER(a_slightly_lower_clock_does_not_excuse_slow_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
