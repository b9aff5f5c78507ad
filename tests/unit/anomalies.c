/* The diagnosis, on synthetic jobs whose faults are known. */
#include "diagnosing.h"

static const struct {
    jsi_plant plant;
    const char *cause, *function;
} kinds[] = {
    {JSI_PLANT_SLOW_CORE, "slow_cpu", NULL},
    {JSI_PLANT_CONTENTION, "cpu_contention", NULL},
    {JSI_PLANT_SLEEP, "blocked", "synthetic_stalled_write"},
    {JSI_PLANT_PAGES, "memory", "synthetic_touch_pages"},
    {JSI_PLANT_NETWORK, "network", NULL},
    {JSI_PLANT_WORK, "slow_code", "synthetic_extra_work"},
};

/* ---- Faults ---- */

static void each_cause_is_named_with_its_rank_time_cost_and_code(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++) {
        jsi_synthetic_job job = jsi_synthetic_default(8, 10);
        job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
        const json_t *finding =
            assert_found_alone(*state, job, fault_of(kinds[i].plant, 7, 7, 3, 6, 0.5), kinds[i].cause);
        assert_ranks(json_object_get(finding, "delayed_ranks"), 0, 6);
        if (!kinds[i].function) {
            assert_null(text_at(finding, "function"));
            continue;
        }
        assert_string_equal(text_at(finding, "function"), kinds[i].function);
        assert_true(jsi_ends_with(text_at(json_object_get(finding, "location"), "file"), "rank.c"));
    }
}

static void the_headline_names_host_and_competitor(void **state) {
    const json_t *finding =
        diagnose_job(*state, with(jsi_synthetic_default(8, 10), fault_of(JSI_PLANT_CONTENTION, 5, 5, 3, 5.9, 1)), 1);
    assert_true(jsi_starts_with(text_at(finding, "headline"), "rank 5 on node1 cost the job 1.4 s (14%) from 3."));
    assert_true(jsi_ends_with(text_at(finding, "headline"), ": another process, updatedb, took its core"));
}

static void no_function_is_named_without_samples(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 10);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
    job.options[JSI_OPTION_PROMOTE] = (jsi_given){"off", "--promote"};
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "slow_code");
    assert_true(json_is_null(json_object_get(finding, "function")));
}

static void a_slow_host_is_one_finding_among_slow_episodes_everywhere(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(256, 40);
    job.ranks_per_host = 16;
    job.slow_episodes = 0.1;
    job.skew_s = 0.3;
    const json_t *finding = diagnose_job(*state, with(job, fault_of(JSI_PLANT_SLOW_CORE, 48, 63, 10, 25, 0.6)), 1);
    assert_ranks(json_object_get(finding, "ranks"), 48, 63);
    assert_int_equal(json_array_size(json_object_get(finding, "hosts")), 1);
    assert_costs_the_truth(*state);
}

static void a_fault_may_last_most_of_the_run(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++)
        assert_found_alone(*state, jsi_synthetic_default(8, 10), fault_of(kinds[i].plant, 2, 2, 1.5, 9.5, 0.4),
                           kinds[i].cause);
}

static void a_fault_from_start_to_end_shows_against_the_peers(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++) {
        if (kinds[i].plant == JSI_PLANT_NETWORK) continue;
        assert_found_alone(*state, jsi_synthetic_default(8, 10), fault_of(kinds[i].plant, 4, 7, 0, 10.1, 0.4),
                           kinds[i].plant == JSI_PLANT_WORK ? "imbalance" : kinds[i].cause);
    }
}

static void a_fault_with_evidence_may_hit_every_rank(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++)
        if (kinds[i].plant != JSI_PLANT_WORK)
            assert_found_alone(*state, jsi_synthetic_default(8, 10), fault_of(kinds[i].plant, 0, 7, 3, 6, 0.5),
                               kinds[i].cause);
}

static void short_periodic_noise_is_one_finding(void **state) {
    const jsi_fault noise[] = {{JSI_PLANT_CONTENTION, 1, 1, 2, 18, 1, 0.1, 1},
                               {JSI_PLANT_WORK, 1, 1, 2, 18, 2, 0.1, 0.7}};
    assert_found_alone(*state, jsi_synthetic_default(4, 20), noise[0], "cpu_contention");
    assert_found_alone(*state, jsi_synthetic_default(4, 20), noise[1], "slow_code");
}

static void two_faults_at_once_share_what_the_job_lost(void **state) {
    lab *in = *state;
    for (uint32_t ranks = 2; ranks <= 8; ranks *= 4) {
        jsi_fault work = fault_of(JSI_PLANT_WORK, 0, 0, 2, 6, 1), sleep = fault_of(JSI_PLANT_SLEEP, 1, 1, 4, 8, 0.5);
        assert_finds(diagnose_job(in, with(with(jsi_synthetic_default(ranks, 12), work), sleep), 2), work, "slow_code");
        assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), sleep, "blocked");
        assert_costs_the_truth(in);
    }
}

static void a_taken_core_does_not_hide_sleeps_on_the_same_rank(void **state) {
    lab *in = *state;
    jsi_fault competitor = fault_of(JSI_PLANT_CONTENTION, 1, 1, 2, 10, 1),
              sleep = fault_of(JSI_PLANT_SLEEP, 1, 1, 4, 7, 1);
    assert_finds(diagnose_job(in, with(with(jsi_synthetic_default(4, 12), competitor), sleep), 2), competitor,
                 "cpu_contention");
    assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), sleep, "blocked");
    assert_costs_the_truth(in);
}

static void one_long_stall_spans_its_epochs(void **state) {
    const json_t *finding =
        assert_found_alone(*state, jsi_synthetic_default(4, 10), fault_of(JSI_PLANT_STALL, 3, 3, 2, 8, 0), "blocked");
    assert_string_equal(text_at(finding, "function"), "synthetic_stalled_write");
}

static void steps_may_be_longer_than_epochs(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 60);
    job.step_s = 0.45;
    const json_t *finding = diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 1, 1, 20, 40, 0.5)), 1);
    assert_finds(finding, (jsi_fault){JSI_PLANT_WORK, 1, 1, 20, 40, .every_s = job.step_s}, "slow_code");
    assert_costs_the_truth(*state);
}

static void ranks_that_poll_are_victims(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 10);
    job.polls = true;
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 0, 0, 3, 6, 1), "slow_code");
    assert_ranks(json_object_get(finding, "delayed_ranks"), 1, 3);
}

static void a_fault_is_found_inside_a_phase(void **state) {
    jsi_synthetic_job job = with(jsi_synthetic_default(4, 12), fault_of(JSI_PLANT_WORK, 0, 3, 3, 10, 1));
    assert_finds(diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 2, 2, 5, 8, 1)), 2), job.faults[0],
                 "slow_code");
    const json_t *finding = json_array_get(json_object_get(((lab *)*state)->result, "anomalies"), 1);
    assert_finds(finding, fault_of(JSI_PLANT_WORK, 2, 2, 5, 8, 1), "slow_code");
    assert_float_equal(number_at(finding, "lost_s"), 1, 0.15); /* a third of 3 s */
}

static void mild_work_on_a_slow_core_is_found_only_where_samples_bear_it_out(void **state) {
    lab *in = *state;
    jsi_fault core = fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 2, 9, 0.4), work = fault_of(JSI_PLANT_WORK, 1, 1, 4, 7, 0.15);
    jsi_synthetic_job job = with(with(jsi_synthetic_default(4, 12), core), work);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
    assert_finds(diagnose_job(in, job, 2), core, "slow_cpu");
    const json_t *second = json_array_get(json_object_get(in->result, "anomalies"), 1);
    assert_finds(second, work, "slow_code");
    assert_string_equal(text_at(second, "function"), "synthetic_extra_work");
    assert_costs_the_truth(in);
    job.options[JSI_OPTION_PROMOTE] = (jsi_given){"off", "--promote"};
    assert_finds(diagnose_job(in, job, 1), core, "slow_cpu");
}

static void a_slow_core_beside_new_code_is_still_a_slow_core(void **state) {
    lab *in = *state;
    jsi_fault core = fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 2, 9, 0.3), work = fault_of(JSI_PLANT_WORK, 1, 1, 4, 7, 1);
    jsi_synthetic_job job = with(with(jsi_synthetic_default(4, 12), core), work);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"all", "--sample-ranks"};
    assert_finds(diagnose_job(in, job, 2), core, "slow_cpu");
    assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), work, "slow_code");
}

static void imbalance_says_what_sharing_the_work_would_save(void **state) {
    const json_t *finding = assert_found_alone(*state, jsi_synthetic_default(2, 10),
                                               fault_of(JSI_PLANT_WORK, 1, 1, 0, 10.1, 1), "imbalance");
    const json_t *evidence = json_object_get(finding, "evidence");
    /* Steps of 20 ms would take 10 ms without the extra work, and 15 ms with it shared. */
    assert_non_null(
        strstr(json_string_value(json_array_get(evidence, json_array_size(evidence) - 1)), "get back about 2."));
}

static void a_sleep_is_found_in_a_oversubscribed_job_that_sleeps_by_design(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(16, 10);
    job.asleep = 0.8;
    job.oversubscription = 1;
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_SLEEP, 11, 11, 3, 6, 1.5), "blocked");
    assert_string_equal(text_at(finding, "function"), "synthetic_stalled_write");
}

static void instructions_tell_more_work_from_a_slow_core(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 10);
    job.counts_instructions = true;
    assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 0.5), "slow_code");
    assert_found_alone(*state, job, fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 3, 6, 0.5), "slow_cpu");
    assert_true(has_observed(*state, "counting instructions"));
}

static void three_seconds_are_found_in_hour_twenty_of_a_day(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(2, 24 * 3600);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"none", "--sample-ranks"};
    assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 70000, 70003, 1), "slow_code");
}

static void a_hang_is_the_worst_finding(void **state) {
    jsi_fault hang = fault_of(JSI_PLANT_HANG, 3, 3, 5, 20, 0);
    const json_t *finding = diagnose_job(*state, with(jsi_synthetic_default(4, 20), hang), 1);
    assert_finds(finding, hang, "hang");
    assert_ranks(json_object_get(finding, "delayed_ranks"), 0, 2);
    assert_string_equal(text_at(finding, "function"), "synthetic_stalled_write");
}

/* ---- Healthy but uneven ---- */

static void noise_is_no_anomaly(void **state) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        jsi_synthetic_job job = jsi_synthetic_default(seed % 2 ? 2 : 12, 10);
        job.seed = seed;
        job.jitter = 0.04 * (double)seed;
        diagnose_job(*state, job, 0);
    }
}

static void a_short_phase_on_all_ranks_is_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 10);
    diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 0, 3, 3, 5, 1)), 0);
    assert_true(has_observed(*state, "phase"));
    job.asleep = 0.9;
    diagnose_job(*state, with(job, fault_of(JSI_PLANT_SLEEP, 0, 3, 3, 5, 1)), 0);
}

static void a_costly_slowdown_on_all_ranks_is_found_and_may_be_a_phase(void **state) {
    for (uint32_t ranks = 1; ranks <= 4; ranks *= 4) {
        jsi_synthetic_job job = jsi_synthetic_default(ranks, 10);
        job.options[JSI_OPTION_RANKS] = (jsi_given){"none", "--sample-ranks"};
        job.options[JSI_OPTION_PROMOTE] = (jsi_given){"off", "--promote"};
        const json_t *finding =
            assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 0, ranks - 1, 3, 8, 1), "slow_code");
        assert_non_null(strstr(text_at(finding, "headline"), "may be a new phase"));
    }
}

static void slow_messages_on_one_host_are_not_the_network(void **state) {
    assert_found_alone(*state, jsi_synthetic_default(4, 10), fault_of(JSI_PLANT_NETWORK, 2, 2, 3, 6, 0.5), "unknown");
}

static void more_work_on_most_ranks_is_a_fault_while_the_rest_wait(void **state) {
    assert_found_alone(*state, jsi_synthetic_default(8, 10), fault_of(JSI_PLANT_WORK, 0, 5, 3, 6, 1), "slow_code");
    assert_false(has_observed(*state, "phase"));
}

static void checkpoints_on_all_ranks_are_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 20);
    for (int at_s = 4; at_s < 20; at_s += 5) job = with(job, fault_of(JSI_PLANT_STALL, 0, 3, at_s, at_s + 0.5, 0));
    diagnose_job(*state, job, 0);
    assert_true(has_observed(*state, "checkpoint"));
}

static void ranks_that_share_cores_are_a_bottleneck_and_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_default(8, 10);
    job.oversubscription = 3;
    diagnose_job(*state, job, 0);
    assert_string_equal(text_at(json_array_get(json_object_get(((lab *)*state)->result, "bottlenecks"), 0), "kind"),
                        "shared_cpus");
}

/* ---- The report as a whole ---- */

static void the_result_is_the_same_on_any_number_of_threads(void **state) {
    lab *in = *state;
    jsi_synthetic_job job = with(jsi_synthetic_default(24, 10), fault_of(JSI_PLANT_WORK, 9, 9, 3, 6, 1));
    job.slow_episodes = 0.05;
    write_job(in, job);
    analyse(in, &jsi_anomalies_command);
    json_t *alone = json_incref(in->result);
    in->threads = 3;
    analyse(in, &jsi_anomalies_command);
    assert_true(json_equal(alone, in->result));
    json_decref(alone);
}

static void victims_alone_are_not_blamed(void **state) {
    lab *in = *state;
    write_job(in, with(jsi_synthetic_default(4, 10), fault_of(JSI_PLANT_WORK, 3, 3, 3, 6, 1)));
    assert_true(jsi_rank_set_add(&in->scope.ranks, 0, 2));
    diagnose(in, 0);
    assert_true(has_observed(in, "not all ranks"));
}

static void speed_is_baseline_time_over_observed_time(void **state) {
    jsi_synthetic_job job = with(jsi_synthetic_default(4, 10), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1));
    write_job(*state, with(job, fault_of(JSI_PLANT_SLOW_CORE, 2, 2, 0, 11, 0.25)));
    analyse(*state, &jsi_variance_command);
    assert_float_equal(speed_at(*state, 1, 1.5), 1, 0.06);
    assert_float_equal(speed_at(*state, 1, 4.5), 0.5, 0.03);
    assert_float_equal(speed_at(*state, 0, 4.5), 1, 0.06);
    assert_float_equal(speed_at(*state, 2, 8), 0.8, 0.06);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_cause_is_named_with_its_rank_time_cost_and_code),
        TEST(the_headline_names_host_and_competitor),
        TEST(no_function_is_named_without_samples),
        TEST(a_slow_host_is_one_finding_among_slow_episodes_everywhere),
        TEST(a_fault_may_last_most_of_the_run),
        TEST(a_fault_from_start_to_end_shows_against_the_peers),
        TEST(a_fault_with_evidence_may_hit_every_rank),
        TEST(short_periodic_noise_is_one_finding),
        TEST(two_faults_at_once_share_what_the_job_lost),
        TEST(a_taken_core_does_not_hide_sleeps_on_the_same_rank),
        TEST(one_long_stall_spans_its_epochs),
        TEST(steps_may_be_longer_than_epochs),
        TEST(ranks_that_poll_are_victims),
        TEST(a_fault_is_found_inside_a_phase),
        TEST(mild_work_on_a_slow_core_is_found_only_where_samples_bear_it_out),
        TEST(a_slow_core_beside_new_code_is_still_a_slow_core),
        TEST(imbalance_says_what_sharing_the_work_would_save),
        TEST(a_sleep_is_found_in_a_oversubscribed_job_that_sleeps_by_design),
        TEST(instructions_tell_more_work_from_a_slow_core),
        TEST(three_seconds_are_found_in_hour_twenty_of_a_day),
        TEST(a_hang_is_the_worst_finding),
        TEST(noise_is_no_anomaly),
        TEST(a_short_phase_on_all_ranks_is_no_anomaly),
        TEST(a_costly_slowdown_on_all_ranks_is_found_and_may_be_a_phase),
        TEST(slow_messages_on_one_host_are_not_the_network),
        TEST(more_work_on_most_ranks_is_a_fault_while_the_rest_wait),
        TEST(checkpoints_on_all_ranks_are_no_anomaly),
        TEST(ranks_that_share_cores_are_a_bottleneck_and_no_anomaly),
        TEST(the_result_is_the_same_on_any_number_of_threads),
        TEST(victims_alone_are_not_blamed),
        TEST(speed_is_baseline_time_over_observed_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
