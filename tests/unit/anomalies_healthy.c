/* The diagnosis, on scripted jobs: jobs that are uneven and healthy. */
#include "scripting.h"

static hand_pass reads_input_first(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (number > 0) return (hand_pass){0.095, 0.005, .site = LOOP};
    return rank == 0 ? (hand_pass){2, 0, 1.5, .site = ONCE} : (hand_pass){0, 2, .site = ONCE};
}

static void start_up_on_one_rank_is_no_anomaly(void **state) {
    write_script(*state, 4, 10, reads_input_first, 0);
    diagnose(*state, 0);
}

static hand_pass farm(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (rank == 0) return (hand_pass){0.0001, 0.05, .site = OTHER_LOOP};
    return (hand_pass){-0.05 * log(1 - jsi_chance(1, rank, number)), 0.0002, .site = LOOP};
}

static void a_manager_with_tasks_of_random_length_is_no_anomaly(void **state) {
    write_script(*state, 24, 30, farm, 0);
    diagnose(*state, 0);
}

static void a_lone_worker_is_not_set_against_its_manager(void **state) {
    write_script(*state, 2, 30, farm, 0);
    diagnose(*state, 0);
}

static hand_pass has_time_to_spare(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double compute_s = rank < 3 ? 0.095 : now_s > 3 && now_s < 6 ? 0.08 : 0.04;
    return (hand_pass){compute_s, 0.1 - compute_s, .site = LOOP};
}

static void a_rank_with_time_to_spare_is_not_blamed_for_using_it(void **state) {
    write_script(*state, 4, 10, has_time_to_spare, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 0, 2, 0, 10, 0), "imbalance");
}

static void computing_with_no_baseline_time_has_no_speed(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, reads_input_first, 0);
    analyse(in, &jsi_variance_command);
    const json_t *speeds = json_object_get(json_array_get(json_object_get(in->result, "per_rank"), 0), "speed");
    assert_true(json_is_null(json_array_get(speeds, 5)));
    assert_float_equal(speed_at(in, 0, 8), 1, 0.01);
}

static hand_pass writes_for_all(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    return number == 40 ? in_step(rank, 2, 0.1, ONCE) : in_step(rank, 0.1, 0.1, LOOP);
}

static void a_rank_with_a_job_of_its_own_is_no_anomaly(void **state) {
    write_script(*state, 6, 10, writes_for_all, 0);
    diagnose(*state, 0);
}

/* Both ranks pause three times. On rank 0 short naps come between, so that its pauses do not seem to recur. */
static hand_pass checkpoints_and_naps(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    double pause_s = number % 20 == 15 ? 0.2 : 0, nap_s = number % 20 == 5 ? 0.008 : 0;
    hand_pass pass = in_step(rank, 0.1 + pause_s, 0.1 + pause_s + nap_s, LOOP);
    pass.asleep_s = pause_s + (rank == 0 ? nap_s : 0);
    return pass;
}

static void checkpoints_that_the_ranks_see_differently_are_no_anomaly(void **state) {
    write_script(*state, 2, 7, checkpoints_and_naps, 0);
    diagnose(*state, 0);
    assert_true(has_observed(*state, "checkpoint"));
}

/* After a steady loop comes a factorisation of 24 steps. Rank 1's shrink to nothing, and rank 0's stay short. */
static hand_pass factorises(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (number < 8 || number >= 32) return in_step(rank, 0.1, 0.1, LOOP);
    double left = (double)(32 - number) / 24;
    return in_step(rank, 0.02 + 0.2 * left * left, 0.02, OTHER_LOOP);
}

static void steps_that_shrink_steadily_are_no_fault(void **state) {
    write_script(*state, 2, 10, factorises, 0);
    assert_never_finds(*state, "slow_code");
}

/* Steps are mostly sleep. In one of four a rank hardly works, and only waits. */
static hand_pass sleeps_and_often_waits(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (number % 20 < 15) return (hand_pass){0.09, 0.01, 0.08, .site = LOOP, .sleeps = 30};
    return rank == 0 ? (hand_pass){0.0001, 0.0999, .site = OTHER_LOOP}
                     : (hand_pass){0.03, 0.07, 0.027, .site = OTHER_LOOP};
}

static void long_waits_do_not_make_a_ranks_baseline_sleeps_a_fault(void **state) {
    write_script(*state, 4, 10, sleeps_and_often_waits, 0);
    diagnose(*state, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(start_up_on_one_rank_is_no_anomaly),
        TEST(a_manager_with_tasks_of_random_length_is_no_anomaly),
        TEST(a_lone_worker_is_not_set_against_its_manager),
        TEST(a_rank_with_time_to_spare_is_not_blamed_for_using_it),
        TEST(computing_with_no_baseline_time_has_no_speed),
        TEST(a_rank_with_a_job_of_its_own_is_no_anomaly),
        TEST(checkpoints_that_the_ranks_see_differently_are_no_anomaly),
        TEST(steps_that_shrink_steadily_are_no_fault),
        TEST(long_waits_do_not_make_a_ranks_baseline_sleeps_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
