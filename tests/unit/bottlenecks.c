/* What slows a job throughout, on scripted jobs of 10 s. */
#include "scripting.h"

static const json_t *expect_bottleneck(lab *in, const char *kind, double lost_s) {
    diagnose(in, 0);
    const json_t *all = json_object_get(in->result, "bottlenecks"), *found = json_array_get(all, 0);
    assert_int_equal(json_array_size(all), 1);
    assert_string_equal(text_at(found, "kind"), kind);
    assert_float_equal(number_at(found, "lost_s"), lost_s, (0.12 * lost_s));
    assert_float_equal(number_at(in->result, "lost_s"), number_at(found, "lost_s"), 1e-6);
    return found;
}

#define SCRIPT(name, ...)                                                                                              \
    static hand_pass name(uint32_t rank, double now_s, uint64_t number) {                                              \
        return (void)rank, (void)now_s, (void)number, __VA_ARGS__;                                                     \
    }

SCRIPT(is_throttled, (hand_pass){0.099, 0.001, .delay_s = 0.05, .site = LOOP, .throttled_s = 0.05})
SCRIPT(writes, (hand_pass){0.099, 0.001, .site = LOOP, .kernel_s = 0.06, .faults = 1, .io_s = 0.06})
SCRIPT(faults, (hand_pass){0.099, 0.001, .site = LOOP, .kernel_s = 0.04})
SCRIPT(faults_at_first, (hand_pass){0.099, 0.001, .site = LOOP, .kernel_s = 0.04, .faults = number < 3 ? 30000 : 1})
SCRIPT(grows, (hand_pass){0.05 + 0.0005 * (double)number, 0.001, .site = LOOP})
SCRIPT(grows_unevenly,
       in_step(rank, 0.05 + 0.006 * (now_s < 7.5 ? fmin(now_s, 3.75) : now_s), 0.05 + 0.006 * now_s, LOOP))
SCRIPT(grows_a_little,
       in_step(rank, (0.05 + 0.002 * now_s) * (now_s > 3 && now_s < 6 ? 2 : 1), 0.05 + 0.002 * now_s, LOOP))
SCRIPT(shares_a_cpu, (hand_pass){0.099, 0.001, .delay_s = 0.05, .site = LOOP, .cpus = "3", .launcher = "slurm"})
SCRIPT(works_alone, number % 2 ? in_step(rank, 0.06, 0.0001, OTHER_LOOP) : in_step(rank, 0.04, 0.04, LOOP))
SCRIPT(has_more_data, in_step(rank, 0.1, 0.025, rank == 1 ? OTHER_LOOP : LOOP))
SCRIPT(takes_turns,
       (hand_pass){number % 4 == 2 * rank ? 0.2 : 0.05, number % 4 == 2 - 2 * rank ? 0.151 : 0.001, .site = LOOP})
SCRIPT(has_heavy_steps, (hand_pass){number % 4 ? 0.05 : 0.2, 0.001, .site = LOOP})

static void a_quota_costs_the_time_throttled(void **state) {
    write_script(*state, 2, 10, is_throttled, 0);
    expect_bottleneck(*state, "cpu_quota", 5);
}

static void files_cost_the_time_in_their_calls(void **state) {
    write_script(*state, 2, 10, writes, 0);
    expect_bottleneck(*state, "file_io", 6);
}

static void page_faults_cost_the_time_in_the_kernel(void **state) {
    write_script(*state, 2, 10, faults, 0);
    expect_bottleneck(*state, "page_faults", 4);
}

static void early_page_faults_do_not_explain_later_time_in_the_kernel(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, faults_at_first, 0);
    diagnose(in, 0);
    assert_int_equal(json_array_size(json_object_get(in->result, "bottlenecks")), 0);
}

/* 122 steps would take 6.2 s at the pace of the first. */
static void growth_costs_the_time_above_the_first_steps(void **state) {
    write_script(*state, 2, 10, grows, 0);
    expect_bottleneck(*state, "slowing_down", 3.6);
}

/* 130 steps would take 6.6 s. Rank 1 keeps its pace from 3.75 s to 7.5 s. */
static void a_rank_that_grows_unevenly_does_not_hide_the_growth(void **state) {
    write_script(*state, 2, 10, grows_unevenly, 0);
    expect_bottleneck(*state, "slowing_down", 3.4);
}

static void a_fault_of_one_rank_is_not_taken_for_the_slight_growth_of_all(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, grows_a_little, 0);
    const json_t *found = diagnose(in, 1);
    assert_ranks(json_object_get(found, "ranks"), 1, 1);
    assert_float_equal(number_at(found, "lost_s"), 1.5, 0.3);
    assert_int_equal(json_array_size(json_object_get(in->result, "bottlenecks")), 0);
}

static void shared_cpus_get_advice_in_the_launchers_words(void **state) {
    write_script(*state, 2, 10, shares_a_cpu, 0);
    assert_non_null(strstr(text_at(expect_bottleneck(*state, "shared_cpus", 5), "advice"), "srun --cpus-per-task=1"));
}

static void work_that_one_rank_has_alone_is_serial(void **state) {
    write_script(*state, 4, 10, works_alone, 0);
    assert_ranks(json_object_get(expect_bottleneck(*state, "serial_work", 5.9), "ranks"), 1, 1);
}

static void more_of_the_same_work_between_other_calls_is_imbalance(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, has_more_data, 0);
    diagnose(in, 1);
    assert_int_equal(json_array_size(json_object_get(in->result, "bottlenecks")), 0);
    assert_string_equal(text_at(json_array_get(json_object_get(in->result, "anomalies"), 0), "cause"), "imbalance");
}

/* In each 0.5 s the job waits twice for 0.15 s. */
static void stalls_in_turns_are_one_finding_however_long_the_run(void **state) {
    write_script(*state, 2, 60, takes_turns, 0);
    const json_t *found = diagnose(*state, 1);
    assert_ranks(json_object_get(found, "ranks"), 0, 1);
    assert_float_equal(number_at(found, "lost_s"), 36, 4);
}

static void heavy_steps_that_all_ranks_have_at_once_are_no_finding(void **state) {
    write_script(*state, 2, 60, has_heavy_steps, 0);
    diagnose(*state, 0);
    assert_float_equal(number_at(((lab *)*state)->result, "lost_s"), 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_quota_costs_the_time_throttled),
        TEST(files_cost_the_time_in_their_calls),
        TEST(page_faults_cost_the_time_in_the_kernel),
        TEST(early_page_faults_do_not_explain_later_time_in_the_kernel),
        TEST(growth_costs_the_time_above_the_first_steps),
        TEST(a_rank_that_grows_unevenly_does_not_hide_the_growth),
        TEST(a_fault_of_one_rank_is_not_taken_for_the_slight_growth_of_all),
        TEST(shared_cpus_get_advice_in_the_launchers_words),
        TEST(work_that_one_rank_has_alone_is_serial),
        TEST(more_of_the_same_work_between_other_calls_is_imbalance),
        TEST(stalls_in_turns_are_one_finding_however_long_the_run),
        TEST(heavy_steps_that_all_ranks_have_at_once_are_no_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
