/* The diagnosis, on scripted jobs: ranks that sleep or are stopped. */
#include "scripting.h"

static hand_pass is_stopped_in_a_call(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double stopped_s = number == 40 ? 2 : 0;
    return (hand_pass){0.09, 0.01 + stopped_s, rank == 2 ? stopped_s : 0, .site = LOOP};
}

static void a_rank_stopped_inside_a_call_is_the_culprit(void **state) {
    write_script(*state, 4, 10, is_stopped_in_a_call, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_STALL, 2, 2, 4, 6.1, 0), "blocked");
}

static hand_pass is_stopped_in_an_untimed_call(uint32_t rank, double now_s, uint64_t number) {
    if (rank == 2 && number == 40) return (hand_pass){0.09, 0.01, .site = LOOP, .unseen_s = 2};
    return is_stopped_in_a_call(rank, now_s, number);
}

static void a_stop_counts_though_its_call_was_not_being_timed(void **state) {
    write_script(*state, 4, 10, is_stopped_in_an_untimed_call, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_STALL, 2, 2, 4, 6.1, 0), "blocked");
}

static hand_pass dozes_throughout(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    (void)number;
    double asleep_s = rank == 1 ? 0.008 : 0;
    return (hand_pass){0.09 + asleep_s, 0.01 - asleep_s, asleep_s, .site = LOOP};
}

static void short_sleeps_from_start_to_end_are_found(void **state) {
    write_script(*state, 4, 10, dozes_throughout, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_SLEEP, 1, 1, 0, 10, 0), "blocked");
    assert_float_equal(number_at(finding, "lost_s"), 0.8, 0.1);
}

/* Rank 0's core is slow for 1.5 s. From then on the steps grow, so that rank 1's calmest times are those in which it
 * waited for that core. */
static hand_pass sleeps_after_waiting_for_a_slow_core(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double work_s = now_s < 1.5 ? 0.06 : 0.072, slowdown = now_s < 1.5 ? 0.5 : 0;
    double asleep_s = now_s > 3 && now_s < 6 ? 0.012 : 0;
    hand_pass pass = in_step(rank, work_s + asleep_s, work_s * (1 + slowdown), LOOP);
    pass.asleep_s = rank == 1 ? asleep_s : 0;
    pass.probe_slowdown = rank == 0 ? slowdown : 0;
    return pass;
}

static void waiting_for_a_slow_core_is_no_time_to_spare(void **state) {
    write_script(*state, 2, 8, sleeps_after_waiting_for_a_slow_core, 0);
    const json_t *finding = finding_of(*state, "blocked");
    assert_finds(finding, fault_of(JSI_PLANT_SLEEP, 1, 1, 3, 6, 0), "blocked");
    assert_float_equal(number_at(finding, "lost_s"), 0.42, 0.08); /* 35 steps of 12 ms */
}

/* All ranks pause three times, and just after the second pause rank 1 is stopped in its call. */
static hand_pass is_stopped_after_a_checkpoint(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double pause_s = number % 20 == 15 ? 0.1 : 0, stopped_s = number == 37 ? 1 : 0;
    return (hand_pass){0.09 + pause_s, 0.01 + stopped_s, pause_s + (rank == 1 ? stopped_s : 0), .site = LOOP};
}

static void a_stop_is_no_part_of_the_checkpoint_before_it(void **state) {
    write_script(*state, 2, 8, is_stopped_after_a_checkpoint, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_ranks(json_object_get(finding, "ranks"), 1, 1);
    assert_float_equal(number_at(finding, "lost_s"), 1, 0.15);
}

/* Even ranks are caught in their call, and odd ones outside. */
static hand_pass are_all_halted(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double halt_s = number == 40 ? 2 : 0, outside_s = rank % 2 ? halt_s : 0;
    return (hand_pass){0.09 + outside_s, 0.01 + halt_s - outside_s, halt_s, .site = LOOP, .halted = halt_s > 0};
}

static void a_halt_of_all_ranks_is_one_finding_and_no_checkpoint(void **state) {
    write_script(*state, 4, 10, are_all_halted, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_STALL, 0, 3, 4, 6.1, 0), "blocked");
    assert_float_equal(number_at(finding, "lost_s"), 2, 0.1);
    assert_non_null(strstr(text_at(finding, "headline"), "they were stopped"));
}

static hand_pass manager_that_naps_is_halted(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double halt_s = number == 40 ? 2 : 0, polling_s = 0.099 + halt_s;
    if (rank > 0) return (hand_pass){0.09, 0.01 + halt_s, .site = LOOP};
    return (hand_pass){0.001,         polling_s,           polling_s, .site = OTHER_LOOP, .polling_s = polling_s,
                       .sleeps = 500, .halted = halt_s > 0};
}

static void a_halt_between_polls_is_not_waiting(void **state) {
    write_script(*state, 4, 10, manager_that_naps_is_halted, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_STALL, 0, 0, 4, 6.1, 0), "blocked");
}

/* Rank 0 has 2 s of work of its own. Rank 1 waits for it, and is halted for the first half of that. */
static hand_pass is_halted_while_it_waits(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (number != 40 && number != 41) return (hand_pass){0.09, 0.01, .site = LOOP};
    if (rank == 0) return (hand_pass){1, 0, .site = ONCE};
    return (hand_pass){0, 1, number == 40 ? 1 : 0, .site = ONCE, .halted = number == 40};
}

static void a_halt_that_holds_nobody_up_is_no_anomaly(void **state) {
    write_script(*state, 2, 10, is_halted_while_it_waits, 0);
    diagnose(*state, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_rank_stopped_inside_a_call_is_the_culprit),   TEST(a_stop_counts_though_its_call_was_not_being_timed),
        TEST(short_sleeps_from_start_to_end_are_found),      TEST(waiting_for_a_slow_core_is_no_time_to_spare),
        TEST(a_stop_is_no_part_of_the_checkpoint_before_it), TEST(a_halt_of_all_ranks_is_one_finding_and_no_checkpoint),
        TEST(a_halt_between_polls_is_not_waiting),           TEST(a_halt_that_holds_nobody_up_is_no_anomaly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
