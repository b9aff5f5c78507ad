/* The diagnosis, on scripted jobs: cores that are slow or taken. */
#include "scripting.h"

static hand_pass meets_only_at_the_end(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    bool slow = rank == 1 && number >= 30 && number < 50;
    if (number == 100) return (hand_pass){0.001, rank == 1 ? 0 : 2, .site = LAST};
    return (hand_pass){slow ? 0.2 : 0.1, 0, .delay_s = slow ? 0.1 : 0, .site = LOOP};
}

static void waiting_long_after_the_fault_counts(void **state) {
    write_script(*state, 4, 20, meets_only_at_the_end, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_CONTENTION, 1, 1, 3, 7, 1), "cpu_contention");
    assert_float_equal(number_at(finding, "lost_s"), 2, 0.1);
}

static hand_pass flickers(uint32_t rank, double now_s, uint64_t number) {
    double extra_s = now_s > 3 && now_s < 7 ? 0.015 : 0;
    /* The probe catches the slow state in two epochs of three. */
    double probe = rank == 1 && extra_s > 0 && number % 3 ? 0.5 : 0;
    return (hand_pass){0.06 + (rank == 1) * extra_s, 0.001 + (rank != 1) * extra_s, .site = LOOP,
                       .probe_slowdown = probe};
}

static void a_core_that_flickers_is_a_slow_core(void **state) {
    write_script(*state, 2, 10, flickers, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 3, 7, 0), "slow_cpu");
}

static hand_pass sleeps_on_a_slow_core(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double slow_s = now_s > 2 && now_s < 9 ? 0.025 : 0, asleep_s = now_s > 4 && now_s < 6 ? 0.015 : 0;
    if (rank == 0) return (hand_pass){0.05, 0.001 + slow_s + asleep_s, .site = LOOP};
    return (hand_pass){0.05 + slow_s + asleep_s, 0.001, asleep_s, .site = LOOP, .probe_slowdown = slow_s / 0.05};
}

static void two_faults_on_one_rank_are_told_apart(void **state) {
    lab *in = *state;
    write_script(in, 2, 12, sleeps_on_a_slow_core, 0);
    assert_finds(diagnose(in, 2), fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 2, 9, 0), "slow_cpu");
    assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), fault_of(JSI_PLANT_SLEEP, 1, 1, 4, 6, 0),
                 "blocked");
}

static hand_pass loses_its_core_for_a_moment(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double delay_s = number == 20 ? 0.12 : 0;
    hand_pass pass = in_step(rank, 0.1 + delay_s, 0.1, LOOP);
    pass.delay_s = rank == 1 ? delay_s : 0;
    return pass;
}

static void a_core_taken_for_a_moment_by_nobody_in_sight_is_no_anomaly(void **state) {
    write_script(*state, 2, 4, loses_its_core_for_a_moment, 0);
    diagnose(*state, 0);
}

/* From 3 to 7 s something takes a fifth of rank 1's core. For the second half of that, rank 0 has a longer loop. */
static hand_pass is_delayed_and_then_waits(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double delay_s = now_s > 3 && now_s < 7 ? 0.025 : 0;
    bool longer = now_s > 5 && now_s < 7;
    hand_pass pass = in_step(rank, 0.1 + delay_s, longer ? 0.2 : 0.1, longer && rank == 0 ? LOOP : ONCE);
    pass.delay_s = rank == 1 ? delay_s : 0;
    return pass;
}

static void a_culprits_later_waiting_does_not_undo_what_it_cost(void **state) {
    write_script(*state, 2, 10, is_delayed_and_then_waits, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_string_equal(text_at(finding, "cause"), "cpu_contention");
    assert_float_equal(number_at(finding, "lost_s"), 0.4, 0.1);
}

/* A function takes 15% of most steps, but none of the few that rank 0 traced while rank 1's core was slow. */
static hand_pass has_a_function_that_comes_and_goes(uint32_t rank, double now_s, uint64_t number) {
    bool slow = now_s > 3 && now_s < 7;
    hand_pass pass = in_step(rank, slow ? 0.09 : 0.06, 0.06, LOOP);
    pass.probe_slowdown = rank == 1 && slow ? 0.5 : 0;
    bool traced = rank == 1 ? slow : now_s < 2 || (number >= 60 && number < 63);
    pass.samples = traced ? 20 : 0;
    pass.rare_samples = rank == 0 && slow ? 0 : 3;
    return pass;
}

static void a_function_that_a_short_window_missed_is_not_new(void **state) {
    write_script(*state, 2, 10, has_a_function_that_comes_and_goes, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 3, 7, 0), "slow_cpu");
}

/* From 3 to 7 s rank 1 takes 40% longer in the same code, while its probe takes 12% longer. */
static hand_pass feels_more_than_the_probe(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    bool slow = now_s > 3 && now_s < 7;
    hand_pass pass = in_step(rank, slow ? 0.098 : 0.07, 0.07, LOOP);
    pass.probe_slowdown = rank == 1 && slow ? 0.12 : 0;
    pass.samples = 20;
    return pass;
}

static void the_same_code_slow_for_as_long_as_the_probe_is_a_slow_core(void **state) {
    write_script(*state, 2, 10, feels_more_than_the_probe, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 3, 7, 0), "slow_cpu");
    assert_float_equal(number_at(finding, "lost_s"), 1.13, 0.1); /* 40 steps of 28 ms */
}

static hand_pass runs_new_code_on_a_slow_core(uint32_t rank, double now_s, uint64_t number) {
    hand_pass pass = feels_more_than_the_probe(rank, now_s, number);
    pass.rare_samples = pass.probe_slowdown > 0 ? 4 : 0;
    return pass;
}

static void new_code_for_as_long_as_the_probe_is_slow_is_still_more_work(void **state) {
    write_script(*state, 2, 10, runs_new_code_on_a_slow_core, 0);
    assert_non_null(strstr(text_at(finding_of(*state, "slow_code"), "headline"), "did more work in rare_function"));
}

/* Both ranks have half of a core all along, and for a while their turns fall badly. No competitor is in sight. */
static hand_pass half_a_core(const char *cpus, double now_s) {
    double call_s = now_s > 4 && now_s < 6 ? 0.05 : 0.01;
    return (hand_pass){0.09, call_s, .delay_s = 0.05, .site = LOOP, .cpus = cpus};
}

static hand_pass on_cores_of_their_own(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    return half_a_core(rank ? "1" : "0", now_s);
}

static hand_pass on_one_core(uint32_t rank, double now_s, uint64_t number) {
    (void)rank, (void)number;
    return half_a_core("0", now_s);
}

static void ranks_that_wait_for_cores_of_their_own_have_a_competitor_out_of_sight(void **state) {
    write_script(*state, 2, 10, on_cores_of_their_own, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_CONTENTION, 0, 1, 0, 10, 0), "cpu_contention");
    assert_false(has_observed(*state, "share cores"));
}

static void ranks_that_take_turns_have_neither_a_competitor_nor_a_slow_network(void **state) {
    write_script(*state, 2, 10, on_one_core, 0);
    diagnose(*state, 0);
    assert_true(has_observed(*state, "share cores"));
}

static void a_second_rival_is_no_more_work_and_no_time_is_lost_twice(void **state) {
    lab *in = *state;
    for (int strength = 1; strength <= 3; strength++) {
        jsi_fault always = fault_of(JSI_PLANT_CONTENTION, 2, 2, 0, 10, strength),
                  passing = fault_of(JSI_PLANT_CONTENTION, 2, 2, 3, 7, 3);
        assert_finds(diagnose_job(in, with(with(jsi_synthetic_default(8, 10), always), passing), 2), always,
                     "cpu_contention");
        assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), passing, "cpu_contention");
        assert_float_equal(number_at(in->result, "lost_s"), in->truth.lost_s, 0.3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(waiting_long_after_the_fault_counts),
        TEST(a_core_that_flickers_is_a_slow_core),
        TEST(two_faults_on_one_rank_are_told_apart),
        TEST(a_core_taken_for_a_moment_by_nobody_in_sight_is_no_anomaly),
        TEST(a_culprits_later_waiting_does_not_undo_what_it_cost),
        TEST(a_function_that_a_short_window_missed_is_not_new),
        TEST(the_same_code_slow_for_as_long_as_the_probe_is_a_slow_core),
        TEST(new_code_for_as_long_as_the_probe_is_slow_is_still_more_work),
        TEST(ranks_that_wait_for_cores_of_their_own_have_a_competitor_out_of_sight),
        TEST(a_second_rival_is_no_more_work_and_no_time_is_lost_twice),
        TEST(ranks_that_take_turns_have_neither_a_competitor_nor_a_slow_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
