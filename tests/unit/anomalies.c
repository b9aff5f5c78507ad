/* The diagnosis, on synthetic measurements whose faults are known. */
#include "aggregate/diagnosis/anomalies.h"
#include "aggregate/diagnosis/variance.h"
#include "base/text.h"
#include "synthetic/by_hand.h"
#include "synthetic/machine.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct {
    char *folder;
    jsi_synthetic_truth truth;
    jsi_scope scope;
    unsigned threads;
    json_t *result;
} lab;

static int set_up(void **state) {
    lab *made = *state = JSI_NEW(lab, 1);
    made->threads = 1;
    return 0;
}

static int tear_down(void **state) {
    lab *used = *state;
    jsi_hand_remove(used->folder);
    jsi_rank_set_free(&used->scope.ranks);
    json_decref(used->result);
    free(used);
    return 0;
}

static void start_afresh(lab *in) {
    jsi_hand_remove(in->folder);
    in->folder = jsi_hand_folder();
    assert_non_null(in->folder);
}

static void write_job(lab *in, jsi_synthetic_job job) {
    start_afresh(in);
    assert_true(jsi_synthetic_write(&job, in->folder, &in->truth, NULL));
}

static json_t *whole_variance(jsi_job *job) { return jsi_variance(job, JSI_WHOLE); }

static void analyse(lab *in, json_t *(*analysis)(jsi_job *)) {
    jsi_team team = jsi_team_of_threads(in->threads);
    jsi_job *job = jsi_job_open(in->folder, &in->scope, &team, NULL);
    assert_non_null(job);
    json_decref(in->result);
    in->result = analysis(job);
    jsi_job_close(job);
}

/* Ends the test unless there are exactly `count` findings, and returns the worst. */
static const json_t *diagnose(lab *in, size_t count) {
    analyse(in, jsi_anomalies);
    const json_t *found = json_object_get(in->result, "anomalies");
    for (size_t i = 0; json_array_size(found) != count && i < json_array_size(found); i++)
        print_message("%s\n", jsi_text_at(json_array_get(found, i), "headline"));
    assert_int_equal(json_array_size(found), count);
    return json_array_get(found, 0);
}

static const json_t *diagnose_job(lab *in, jsi_synthetic_job job, size_t count) {
    write_job(in, job);
    return diagnose(in, count);
}

static jsi_synthetic_job with(jsi_synthetic_job job, jsi_fault fault) {
    job.faults[job.fault_count++] = fault;
    return job;
}

static jsi_fault fault_of(jsi_plant plant, uint32_t first, uint32_t last, double begin_s, double end_s,
                          double strength) {
    return (jsi_fault){plant, first, last, begin_s, end_s, strength, 0, 0};
}

static void assert_ranks(const json_t *ranks, uint32_t first, uint32_t last) {
    assert_int_equal(json_integer_value(json_array_get(ranks, 0)), first);
    assert_int_equal(json_array_size(ranks), last - first + 1);
    assert_int_equal(json_integer_value(json_array_get(ranks, last - first)), last);
}

static void assert_finds(const json_t *finding, jsi_fault fault, const char *cause) {
    double slack_s = 0.25 + fault.every_s + 0.02 * (fault.end_s - fault.begin_s);
    assert_string_equal(jsi_text_at(finding, "cause"), cause);
    assert_ranks(json_object_get(finding, "ranks"), fault.first_rank, fault.last_rank);
    assert_float_equal(jsi_number_at(finding, "start_s"), fault.begin_s, slack_s);
    assert_float_equal(jsi_number_at(finding, "end_s"), fault.end_s, slack_s);
}

static void assert_costs_the_truth(const lab *in) {
    assert_float_equal((jsi_number_at(in->result, "lost_s") / in->truth.lost_s), 1, 0.2);
}

static const json_t *assert_found_alone(lab *in, jsi_synthetic_job job, jsi_fault fault, const char *cause) {
    const json_t *finding = diagnose_job(in, with(job, fault), 1);
    assert_finds(finding, fault, cause);
    assert_costs_the_truth(in);
    return finding;
}

static bool has_observed(const lab *in, const char *words) {
    const json_t *lines = json_object_get(in->result, "observations");
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (strstr(json_string_value(json_array_get(lines, i)), words)) return true;
    return false;
}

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
        jsi_synthetic_job job = jsi_synthetic_usual(8, 10);
        job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
        const json_t *finding =
            assert_found_alone(*state, job, fault_of(kinds[i].plant, 7, 7, 3, 6, 0.5), kinds[i].cause);
        assert_ranks(json_object_get(finding, "delayed_ranks"), 0, 6);
        if (!kinds[i].function) {
            assert_null(jsi_text_at(finding, "function"));
            continue;
        }
        assert_string_equal(jsi_text_at(finding, "function"), kinds[i].function);
        assert_true(jsi_ends_with(jsi_text_at(json_object_get(finding, "location"), "file"), "rank.c"));
    }
}

static void the_headline_names_host_and_rival(void **state) {
    const json_t *finding =
        diagnose_job(*state, with(jsi_synthetic_usual(8, 10), fault_of(JSI_PLANT_CONTENTION, 5, 5, 3, 6, 1)), 1);
    assert_true(jsi_starts_with(jsi_text_at(finding, "headline"), "rank 5 on node1 cost the job 1.4 s (14%) from 3."));
    assert_true(jsi_ends_with(jsi_text_at(finding, "headline"), ": another process, updatedb, took its core"));
}

static void no_function_is_named_without_samples(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 10);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
    job.options[JSI_OPTION_PROMOTE] = (jsi_given){"off", "--promote"};
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "slow_code");
    assert_true(json_is_null(json_object_get(finding, "function")));
}

static void a_slow_host_is_one_finding_among_slow_spells_everywhere(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(256, 40);
    job.ranks_per_host = 16;
    job.slow_spells = 0.1;
    job.skew_s = 0.3;
    const json_t *finding = diagnose_job(*state, with(job, fault_of(JSI_PLANT_SLOW_CORE, 48, 63, 10, 25, 0.6)), 1);
    assert_ranks(json_object_get(finding, "ranks"), 48, 63);
    assert_int_equal(json_array_size(json_object_get(finding, "hosts")), 1);
    assert_costs_the_truth(*state);
}

static void a_fault_may_last_most_of_the_run(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++)
        assert_found_alone(*state, jsi_synthetic_usual(4, 10), fault_of(kinds[i].plant, 2, 2, 1.5, 9.5, 0.4),
                           kinds[i].cause);
}

static void a_fault_from_start_to_end_shows_against_the_peers(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++) {
        if (kinds[i].plant == JSI_PLANT_NETWORK) continue;
        assert_found_alone(*state, jsi_synthetic_usual(8, 10), fault_of(kinds[i].plant, 4, 7, 0, 10.1, 0.4),
                           kinds[i].plant == JSI_PLANT_WORK ? "imbalance" : kinds[i].cause);
    }
}

static void a_fault_with_evidence_may_hit_every_rank(void **state) {
    for (size_t i = 0; i < JSI_COUNT(kinds); i++)
        if (kinds[i].plant != JSI_PLANT_WORK)
            assert_found_alone(*state, jsi_synthetic_usual(8, 10), fault_of(kinds[i].plant, 0, 7, 3, 6, 0.5),
                               kinds[i].cause);
}

static void short_periodic_noise_is_one_finding(void **state) {
    const jsi_fault noise[] = {{JSI_PLANT_CONTENTION, 1, 1, 2, 18, 1, 0.1, 1},
                               {JSI_PLANT_WORK, 1, 1, 2, 18, 2, 0.1, 0.7}};
    assert_found_alone(*state, jsi_synthetic_usual(4, 20), noise[0], "cpu_contention");
    assert_found_alone(*state, jsi_synthetic_usual(4, 20), noise[1], "slow_code");
}

static void two_faults_at_once_share_what_the_job_lost(void **state) {
    lab *in = *state;
    for (uint32_t ranks = 2; ranks <= 8; ranks *= 4) {
        jsi_fault work = fault_of(JSI_PLANT_WORK, 0, 0, 2, 6, 1), sleep = fault_of(JSI_PLANT_SLEEP, 1, 1, 4, 8, 0.5);
        assert_finds(diagnose_job(in, with(with(jsi_synthetic_usual(ranks, 12), work), sleep), 2), work, "slow_code");
        assert_finds(json_array_get(json_object_get(in->result, "anomalies"), 1), sleep, "blocked");
        assert_costs_the_truth(in);
    }
}

static void one_long_stall_spans_its_epochs(void **state) {
    const json_t *finding =
        assert_found_alone(*state, jsi_synthetic_usual(4, 10), fault_of(JSI_PLANT_STALL, 3, 3, 2, 8, 0), "blocked");
    assert_string_equal(jsi_text_at(finding, "function"), "synthetic_stalled_write");
}

static void steps_may_be_longer_than_epochs(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 60);
    job.step_s = 0.45;
    const json_t *finding = diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 1, 1, 20, 40, 0.5)), 1);
    assert_finds(finding, (jsi_fault){JSI_PLANT_WORK, 1, 1, 20, 40, .every_s = job.step_s}, "slow_code");
    assert_costs_the_truth(*state);
}

static void ranks_that_poll_are_victims(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 10);
    job.polls = true;
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 0, 0, 3, 6, 1), "slow_code");
    assert_ranks(json_object_get(finding, "delayed_ranks"), 1, 3);
}

static void a_fault_is_found_inside_a_phase(void **state) {
    jsi_synthetic_job job = with(jsi_synthetic_usual(4, 12), fault_of(JSI_PLANT_WORK, 0, 3, 3, 10, 1));
    const json_t *finding = diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 2, 2, 5, 8, 1)), 1);
    assert_finds(finding, fault_of(JSI_PLANT_WORK, 2, 2, 5, 8, 1), "slow_code");
    assert_float_equal(jsi_number_at(finding, "lost_s"), 1, 0.15); /* a third of 3 s */
}

static void a_sleep_is_found_in_a_crowded_job_that_sleeps_by_design(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(16, 10);
    job.asleep = 0.8;
    job.crowding = 1;
    const json_t *finding = assert_found_alone(*state, job, fault_of(JSI_PLANT_SLEEP, 11, 11, 3, 6, 1.5), "blocked");
    assert_string_equal(jsi_text_at(finding, "function"), "synthetic_stalled_write");
}

static void instructions_tell_more_work_from_a_slow_core(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 10);
    job.counts_instructions = true;
    assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 0.5), "slow_code");
    assert_found_alone(*state, job, fault_of(JSI_PLANT_SLOW_CORE, 1, 1, 3, 6, 0.5), "slow_cpu");
    assert_true(has_observed(*state, "counting instructions"));
}

static void three_seconds_are_found_in_hour_twenty_of_a_day(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(2, 24 * 3600);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"none", "--sample-ranks"};
    assert_found_alone(*state, job, fault_of(JSI_PLANT_WORK, 1, 1, 70000, 70003, 1), "slow_code");
}

static void a_hang_is_the_worst_finding(void **state) {
    jsi_fault hang = fault_of(JSI_PLANT_HANG, 3, 3, 5, 20, 0);
    const json_t *finding = diagnose_job(*state, with(jsi_synthetic_usual(4, 20), hang), 1);
    assert_finds(finding, hang, "hang");
    assert_ranks(json_object_get(finding, "delayed_ranks"), 0, 2);
    assert_string_equal(jsi_text_at(finding, "function"), "synthetic_stalled_write");
}

/* ---- Healthy but uneven ---- */

static void noise_is_no_anomaly(void **state) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        jsi_synthetic_job job = jsi_synthetic_usual(seed % 2 ? 2 : 12, 10);
        job.seed = seed;
        job.jitter = 0.04 * (double)seed;
        diagnose_job(*state, job, 0);
    }
}

static void a_phase_on_all_ranks_is_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 10);
    diagnose_job(*state, with(job, fault_of(JSI_PLANT_WORK, 0, 3, 3, 6, 2)), 0);
    assert_true(has_observed(*state, "phase"));
    job.asleep = 0.9;
    diagnose_job(*state, with(job, fault_of(JSI_PLANT_SLEEP, 0, 3, 3, 6, 2)), 0);
}

static void checkpoints_on_all_ranks_are_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(4, 20);
    for (int at_s = 4; at_s < 20; at_s += 5) job = with(job, fault_of(JSI_PLANT_STALL, 0, 3, at_s, at_s + 0.5, 0));
    diagnose_job(*state, job, 0);
    assert_true(has_observed(*state, "checkpoint"));
}

static void ranks_that_share_cores_are_no_anomaly(void **state) {
    jsi_synthetic_job job = jsi_synthetic_usual(8, 10);
    job.crowding = 3;
    diagnose_job(*state, job, 0);
    assert_true(has_observed(*state, "share cores"));
}

/* ---- Jobs of other shapes, written by hand ---- */

/* Gives the time that a rank computes and then waits in the pass that begins at `now_s`, and may change its site. */
typedef struct {
    double compute_s, call_s, asleep_s, delay_s;
    uint32_t site;
    uint64_t bytes;
} hand_pass;

enum { LOOP = 1, OTHER_LOOP, ONCE, LAST };
typedef hand_pass (*script)(uint32_t rank, double now_s, uint64_t number);

static void add_pass(jsi_epoch *epoch, hand_pass pass, uint32_t from) {
    jsi_edge_sum one = jsi_hand_edge(from, pass.site, 1, 1e9 * pass.compute_s, 1e9 * pass.call_s);
    one.bytes = pass.bytes;
    JSI_PUSH(epoch->edges, one);
    epoch->figures[JSI_MPI_NS] = (uint64_t)(1e9 * pass.call_s);
    epoch->figures[JSI_RUN_DELAY_NS] = (uint64_t)(1e9 * pass.delay_s);
    epoch->figures[JSI_MAIN_CPU_NS] = (uint64_t)(1e9 * (pass.compute_s + pass.call_s - pass.asleep_s - pass.delay_s));
    epoch->figures[JSI_PROBE_NS] = 8000;
    epoch->figures[JSI_PROBES] = 1;
}

/* Each pass is an epoch of its own. */
static void write_script(lab *in, uint32_t rank_count, double length_s, script next, uint32_t unobserved) {
    start_afresh(in);
    for (uint32_t number = 0; number < rank_count; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, in->folder, "node0", number, rank_count);
        jsi_hand_site(&rank, "MPI_Recv", JSI_CALL_RECEIVE, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Send", JSI_CALL_SEND, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Bcast", JSI_CALL_ONE_TO_ALL, JSI_PATH_WHOLE);
        jsi_hand_site(&rank, "MPI_Barrier", JSI_CALL_BARRIER, JSI_PATH_WHOLE);
        uint64_t now_ns = 0;
        for (uint32_t from = 0, count = 0; from != LAST && now_ns < (uint64_t)(1e9 * length_s); count++) {
            hand_pass pass = next(number, jsi_seconds((double)now_ns), count);
            jsi_epoch epoch = {now_ns, now_ns + (uint64_t)(1e9 * (pass.compute_s + pass.call_s)),
                               .unobserved = unobserved};
            add_pass(&epoch, pass, from);
            jsi_write_epoch(&rank.summary, &epoch);
            free(epoch.edges.items);
            now_ns = epoch.end_ns;
            from = pass.site;
        }
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, now_ns));
    }
}

static hand_pass reads_input_first(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    if (number > 0) return (hand_pass){0.095, 0.005, .site = LOOP};
    return rank == 0 ? (hand_pass){3, 0, 2.5, .site = ONCE} : (hand_pass){0, 3, .site = ONCE};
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

static hand_pass farm_with_a_slow_worker(uint32_t rank, double now_s, uint64_t number) {
    if (rank == 0) return farm(rank, now_s, number);
    double task_s = 0.02 * (0.5 + jsi_chance(1, rank, number));
    return (hand_pass){rank == 2 && now_s > 10 && now_s < 20 ? 2 * task_s : task_s, 0.0002, .site = LOOP};
}

static void a_slow_worker_costs_its_part_of_the_capacity(void **state) {
    write_script(*state, 6, 30, farm_with_a_slow_worker, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, (jsi_fault){JSI_PLANT_WORK, 2, 2, 10, 20, .every_s = 0.3}, "slow_code");
    assert_float_equal(jsi_number_at(finding, "lost_s"), 1, 0.25); /* 5 s of one worker in five */
}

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
    assert_float_equal(jsi_number_at(finding, "lost_s"), 2, 0.1);
}

static hand_pass has_time_to_spare(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double compute_s = rank < 3 ? 0.095 : now_s > 3 && now_s < 6 ? 0.08 : 0.04;
    return (hand_pass){compute_s, 0.1 - compute_s, .site = LOOP};
}

static void slowness_that_delays_nobody_is_no_anomaly(void **state) {
    write_script(*state, 4, 10, has_time_to_spare, 0);
    diagnose(*state, 0);
}

static hand_pass sends_more_later(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    return (hand_pass){0.05, now_s > 5 ? 0.05 : 0.01, .site = rank ? LOOP : OTHER_LOOP,
                       .bytes = rank        ? 0
                                : now_s > 5 ? 5500
                                            : 3100};
}

static void larger_messages_are_no_slow_network(void **state) {
    write_script(*state, 2, 10, sends_more_later, 0);
    diagnose(*state, 0);
}

static hand_pass one_is_slow(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double extra_s = now_s > 3 && now_s < 6 ? 0.05 : 0;
    return (hand_pass){0.05 + (rank == 1) * extra_s, 0.001 + (rank != 1) * extra_s, .site = LOOP};
}

static void without_evidence_the_cause_is_unknown(void **state) {
    write_script(*state, 2, 10, one_is_slow, ~(1U << JSI_MPI_NS));
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "unknown");
    assert_true(has_observed(*state, "not observed: CPU time"));
}

/* ---- The report as a whole ---- */

static void the_result_is_the_same_on_any_number_of_threads(void **state) {
    lab *in = *state;
    jsi_synthetic_job job = with(jsi_synthetic_usual(24, 10), fault_of(JSI_PLANT_WORK, 9, 9, 3, 6, 1));
    job.slow_spells = 0.05;
    write_job(in, job);
    analyse(in, jsi_anomalies);
    json_t *alone = json_incref(in->result);
    in->threads = 3;
    analyse(in, jsi_anomalies);
    assert_true(json_equal(alone, in->result));
    json_decref(alone);
}

static void victims_alone_are_not_blamed(void **state) {
    lab *in = *state;
    write_job(in, with(jsi_synthetic_usual(4, 10), fault_of(JSI_PLANT_WORK, 3, 3, 3, 6, 1)));
    assert_true(jsi_rank_set_add(&in->scope.ranks, 0, 2));
    diagnose(in, 0);
    assert_true(has_observed(in, "not all ranks"));
}

static double speed_at(const lab *in, size_t rank, double time_s) {
    const json_t *speeds = json_object_get(json_array_get(json_object_get(in->result, "per_rank"), rank), "speed");
    return json_number_value(json_array_get(speeds, (size_t)(time_s / jsi_number_at(in->result, "step_s"))));
}

static void speed_is_usual_time_over_observed_time(void **state) {
    jsi_synthetic_job job = with(jsi_synthetic_usual(4, 10), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1));
    write_job(*state, with(job, fault_of(JSI_PLANT_SLOW_CORE, 2, 2, 0, 11, 0.25)));
    analyse(*state, whole_variance);
    assert_float_equal(speed_at(*state, 1, 1.5), 1, 0.06);
    assert_float_equal(speed_at(*state, 1, 4.5), 0.5, 0.03);
    assert_float_equal(speed_at(*state, 0, 4.5), 1, 0.06);
    assert_float_equal(speed_at(*state, 2, 8), 0.8, 0.06);
}

static void computing_with_no_usual_time_has_no_speed(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, reads_input_first, 0);
    analyse(in, whole_variance);
    const json_t *speeds = json_object_get(json_array_get(json_object_get(in->result, "per_rank"), 0), "speed");
    assert_true(json_is_null(json_array_get(speeds, 5)));
    assert_float_equal(speed_at(in, 0, 8), 1, 0.01);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_cause_is_named_with_its_rank_time_cost_and_code),
        TEST(the_headline_names_host_and_rival),
        TEST(no_function_is_named_without_samples),
        TEST(a_slow_host_is_one_finding_among_slow_spells_everywhere),
        TEST(a_fault_may_last_most_of_the_run),
        TEST(a_fault_from_start_to_end_shows_against_the_peers),
        TEST(a_fault_with_evidence_may_hit_every_rank),
        TEST(short_periodic_noise_is_one_finding),
        TEST(two_faults_at_once_share_what_the_job_lost),
        TEST(one_long_stall_spans_its_epochs),
        TEST(steps_may_be_longer_than_epochs),
        TEST(ranks_that_poll_are_victims),
        TEST(a_fault_is_found_inside_a_phase),
        TEST(a_sleep_is_found_in_a_crowded_job_that_sleeps_by_design),
        TEST(instructions_tell_more_work_from_a_slow_core),
        TEST(three_seconds_are_found_in_hour_twenty_of_a_day),
        TEST(a_hang_is_the_worst_finding),
        TEST(noise_is_no_anomaly),
        TEST(a_phase_on_all_ranks_is_no_anomaly),
        TEST(checkpoints_on_all_ranks_are_no_anomaly),
        TEST(ranks_that_share_cores_are_no_anomaly),
        TEST(start_up_on_one_rank_is_no_anomaly),
        TEST(a_manager_with_tasks_of_random_length_is_no_anomaly),
        TEST(a_slow_worker_costs_its_part_of_the_capacity),
        TEST(waiting_long_after_the_fault_counts),
        TEST(slowness_that_delays_nobody_is_no_anomaly),
        TEST(larger_messages_are_no_slow_network),
        TEST(without_evidence_the_cause_is_unknown),
        TEST(the_result_is_the_same_on_any_number_of_threads),
        TEST(victims_alone_are_not_blamed),
        TEST(speed_is_usual_time_over_observed_time),
        TEST(computing_with_no_usual_time_has_no_speed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
