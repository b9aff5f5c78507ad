/* The diagnosis, on scripted jobs: more work, and page faults. */
#include "scripting.h"

static hand_pass farm_with_a_slow_worker(uint32_t rank, double now_s, uint64_t number) {
    if (rank == 0) return (hand_pass){0.0001, 0.05, .site = OTHER_LOOP};
    double task_s = 0.02 * (0.5 + jsi_chance(1, rank, number));
    return (hand_pass){rank == 2 && now_s > 10 && now_s < 20 ? 2 * task_s : task_s, 0.0002, .site = LOOP};
}

static void a_slow_worker_costs_its_part_of_the_capacity(void **state) {
    write_script(*state, 6, 30, farm_with_a_slow_worker, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, (jsi_fault){JSI_PLANT_WORK, 2, 2, 10, 20, .every_s = 0.3}, "slow_code");
    assert_float_equal(number_at(finding, "lost_s"), 1, 0.25); /* 5 s of one worker in five */
}

static hand_pass one_is_slow(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    return in_step(rank, now_s > 3 && now_s < 6 ? 0.1 : 0.05, 0.05, LOOP);
}

static void without_evidence_the_cause_is_unknown(void **state) {
    write_script(*state, 2, 10, one_is_slow, ~(1U << JSI_MPI_NS));
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "unknown");
    assert_true(has_observed(*state, "not observed: CPU time"));
}

static hand_pass waits_asleep(uint32_t rank, double now_s, uint64_t number) {
    hand_pass pass = one_is_slow(rank, now_s, number);
    pass.asleep_s = pass.call_s - 0.001;
    return pass;
}

static void ranks_that_wait_asleep_are_victims(void **state) {
    write_script(*state, 4, 10, waits_asleep, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "slow_code");
}

/* Every other step is 3% longer, and rank 1 does 13% more in over half of them. */
static hand_pass is_a_little_slow_in_noise(uint32_t rank, double now_s, uint64_t number) {
    double own_s = 0.09 * (number % 2 ? 1.015 : 0.985) * (now_s > 0.7 && now_s < 2.3 ? 1.13 : 1);
    return in_step(rank, own_s, 0.09, LOOP);
}

static void a_mild_fault_in_noise_does_not_become_the_baseline(void **state) {
    write_script(*state, 2, 2.8, is_a_little_slow_in_noise, 0);
    analyse(*state, &jsi_variance_command);
    double sum = 0;
    for (int step = 10; step < 20; step++) sum += speed_at(*state, 1, 0.1 * step);
    assert_float_equal((sum / 10), (1 / 1.13), 0.02);
}

static hand_pass is_slow_for_a_whole_phase(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    return now_s > 3 && now_s < 6 ? in_step(rank, 0.1, 0.05, OTHER_LOOP) : in_step(rank, 0.1, 0.1, LOOP);
}

static void a_rank_that_is_slow_for_a_whole_phase_is_set_against_its_peers(void **state) {
    write_script(*state, 2, 10, is_slow_for_a_whole_phase, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "slow_code");
    assert_float_equal(number_at(finding, "lost_s"), 1.5, 0.15);
}

static hand_pass has_a_slow_core_for_a_whole_phase(uint32_t rank, double now_s, uint64_t number) {
    hand_pass pass = is_slow_for_a_whole_phase(rank, now_s, number);
    pass.probe_slowdown = rank == 1 && pass.site == OTHER_LOOP ? 0.6 : 0;
    return pass;
}

static void a_phase_on_a_slow_core_is_not_more_work(void **state) {
    write_script(*state, 2, 10, has_a_slow_core_for_a_whole_phase, 0);
    assert_never_finds(*state, "slow_code");
}

static hand_pass is_slow_in_a_single_pass(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    return number == 40 ? in_step(rank, 2, 1 + 0.01 * rank, ONCE) : in_step(rank, 0.1, 0.1, LOOP);
}

static void code_that_runs_once_is_judged_only_by_enough_peers(void **state) {
    write_script(*state, 6, 10, is_slow_in_a_single_pass, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 4, 6, 1), "slow_code");
    write_script(*state, 2, 10, is_slow_in_a_single_pass, 0);
    diagnose(*state, 0);
}

static hand_pass is_traced_for_a_while(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double recorder_s = now_s > 3 && now_s < 6 ? 0.008 : 0;
    hand_pass pass = in_step(rank, 0.09 + recorder_s, 0.09, LOOP);
    pass.recorder_s = rank == 1 ? recorder_s : 0;
    return pass;
}

static void the_cost_of_tracing_is_not_the_programs_work(void **state) {
    write_script(*state, 2, 10, is_traced_for_a_while, 0);
    diagnose(*state, 0);
}

static hand_pass is_slow_and_always_traced(uint32_t rank, double now_s, uint64_t number) {
    hand_pass pass = is_traced_for_a_while(rank, now_s, number);
    pass.recorder_s = 0.01;
    pass.samples = 20;
    return pass;
}

static void a_steady_cost_of_tracing_hides_no_work(void **state) {
    write_script(*state, 2, 10, is_slow_and_always_traced, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 0), "slow_code");
}

static void more_of_the_same_code_is_said_to_be_ambiguous(void **state) {
    write_script(*state, 2, 10, is_slow_and_always_traced, 0);
    char *text = json_dumps(json_object_get(diagnose(*state, 1), "evidence"), 0);
    assert_non_null(strstr(text, "memory bandwidth"));
    assert_non_null(strstr(text_at(finding_of(*state, "slow_code"), "headline"), "it computed longer"));
    free(text);
}

/* The kernel's ticks catch two thirds of the page faults' time. The program does not feel the slow probe. */
static hand_pass faults_beside_a_slow_probe(uint32_t rank, double now_s, uint64_t number) {
    double paging_s = now_s > 3 && now_s < 6 ? 0.06 : 0;
    hand_pass pass = in_step(rank, 0.05 + paging_s, 0.05, LOOP);
    pass.kernel_s = rank == 1 ? paging_s * 2 / 3 : 0;
    pass.probe_slowdown = number / 10 % 2 ? 0.5 : 0;
    return pass;
}

static void page_faults_are_not_also_more_work(void **state) {
    write_script(*state, 2, 10, faults_beside_a_slow_probe, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_PAGES, 1, 1, 3, 6, 0), "memory");
    assert_float_equal(number_at(finding, "lost_s"), 1.6, 0.2); /* 27 steps of 60 ms */
}

/* The faults come at a steady rate, but the kernel's ticks miss them at first, and then catch too many. */
static hand_pass faults_between_the_ticks(uint32_t rank, double now_s, uint64_t number) {
    bool faults = number >= 60 && number < 87;
    hand_pass pass = in_step(rank, faults ? 0.1 : 0.05, 0.05, LOOP);
    (void)now_s;
    if (rank != 1 || !faults) return pass;
    pass.kernel_s = number < 64 ? 0 : number < 69 ? 0.09 : 0.05;
    pass.faults = 18000;
    return pass;
}

static void page_faults_give_the_span_where_the_ticks_miss_them(void **state) {
    write_script(*state, 2, 10, faults_between_the_ticks, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_PAGES, 1, 1, 3.06, 5.8, 0), "memory");
}

static hand_pass work_that_faults_a_little(uint32_t rank, double now_s, uint64_t number) {
    bool has_more = number >= 60 && number < 87;
    hand_pass pass = in_step(rank, has_more ? 0.1 : 0.05, 0.05, LOOP);
    (void)now_s;
    if (rank != 1 || !has_more) return pass;
    pass.kernel_s = 0.01;
    pass.faults = 3000;
    return pass;
}

static void a_few_page_faults_do_not_take_the_blame_for_much_work(void **state) {
    write_script(*state, 2, 10, work_that_faults_a_little, 0);
    analyse(*state, &jsi_anomalies_command);
    const json_t *worst = json_array_get(json_object_get(((lab *)*state)->result, "anomalies"), 0);
    assert_finds(worst, fault_of(JSI_PLANT_WORK, 1, 1, 3.06, 5.8, 0), "slow_code");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_slow_worker_costs_its_part_of_the_capacity),
        TEST(without_evidence_the_cause_is_unknown),
        TEST(ranks_that_wait_asleep_are_victims),
        TEST(a_mild_fault_in_noise_does_not_become_the_baseline),
        TEST(a_rank_that_is_slow_for_a_whole_phase_is_set_against_its_peers),
        TEST(a_phase_on_a_slow_core_is_not_more_work),
        TEST(code_that_runs_once_is_judged_only_by_enough_peers),
        TEST(the_cost_of_tracing_is_not_the_programs_work),
        TEST(a_steady_cost_of_tracing_hides_no_work),
        TEST(more_of_the_same_code_is_said_to_be_ambiguous),
        TEST(page_faults_are_not_also_more_work),
        TEST(page_faults_give_the_span_where_the_ticks_miss_them),
        TEST(a_few_page_faults_do_not_take_the_blame_for_much_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
