/* The diagnosis, on jobs of shapes that the generator does not have. */
#include "diagnosing.h"

/* Gives the time that a rank computes and then waits in the pass that begins at `now_s`, and may change its site. */
typedef struct {
    double compute_s, call_s, asleep_s, delay_s;
    uint32_t site;
    uint64_t bytes;
    double probe_slowdown;
    double unseen_s; /* of the call: an epoch before, asleep and not known to be in it */
    double kernel_s, recorder_s;
    uint64_t sleeps;
    unsigned samples, rare_samples; /* all, and those of them in a second function */
} hand_pass;

enum { LOOP = 1, OTHER_LOOP, ONCE, LAST };
typedef hand_pass (*script)(uint32_t rank, double now_s, uint64_t number);

static void add_pass(jsi_epoch *epoch, hand_pass pass, uint32_t from) {
    jsi_edge_sum one = jsi_hand_edge(from, pass.site, 1, 1e9 * pass.compute_s, 1e9 * (pass.call_s + pass.unseen_s));
    one.bytes = pass.bytes;
    JSI_PUSH(epoch->edges, one);
    epoch->figures[JSI_MPI_NS] = (uint64_t)(1e9 * pass.call_s);
    epoch->figures[JSI_RUN_DELAY_NS] = (uint64_t)(1e9 * pass.delay_s);
    epoch->figures[JSI_MAIN_CPU_NS] = (uint64_t)(1e9 * (pass.compute_s + pass.call_s - pass.asleep_s - pass.delay_s));
    epoch->figures[JSI_PROBE_NS] = (uint64_t)(8000 * (1 + pass.probe_slowdown));
    epoch->figures[JSI_PROBES] = 1;
    epoch->figures[JSI_SLEEPS] = pass.sleeps;
    epoch->figures[JSI_SYSTEM_NS] = (uint64_t)(1e9 * pass.kernel_s);
    epoch->figures[JSI_MINOR_FAULTS] = (uint64_t)(1e6 * pass.kernel_s);
    epoch->figures[JSI_TOOL_NS] = (uint64_t)(1e9 * pass.recorder_s);
    epoch->figures[JSI_SAMPLES] = pass.samples;
}

static volatile int sink;
static void usual_function(void) { sink = 1; }
static void rare_function(void) { sink = 2; }

static void add_samples(jsi_hand_rank *rank, const jsi_epoch *epoch, hand_pass pass, uint64_t number) {
    if (!pass.samples) return;
    uint32_t usual = jsi_hand_frame(rank, JSI_PATH_WHOLE, usual_function),
             rare = jsi_hand_frame(rank, JSI_PATH_WHOLE, rare_function);
    jsi_write_window(&rank->detail, &(jsi_window_record){.begin_ns = epoch->begin_ns,
                                                         .end_ns = epoch->end_ns,
                                                         .events_end_ns = epoch->begin_ns,
                                                         .number = number,
                                                         .reason = JSI_WINDOW_PLANNED,
                                                         .source = JSI_SOURCE_PERF_USER,
                                                         .chance = 1});
    for (uint64_t i = 0, previous_ns = 0; i < pass.samples; i++) {
        jsi_sample sample = {epoch->begin_ns + i * JSI_MS, JSI_MS, 0, i < pass.rare_samples ? rare : usual,
                             JSI_SAMPLE_MAIN};
        jsi_write_sample(&rank->detail, &sample, previous_ns);
        previous_ns = sample.time_ns;
    }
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
            uint64_t unseen_ns = (uint64_t)(1e9 * pass.unseen_s);
            if (unseen_ns)
                jsi_write_epoch(&rank.summary, &(jsi_epoch){.begin_ns = now_ns, .end_ns = now_ns + unseen_ns});
            now_ns += unseen_ns;
            jsi_epoch epoch = {now_ns, now_ns + (uint64_t)(1e9 * (pass.compute_s + pass.call_s)),
                               .unobserved = unobserved};
            add_pass(&epoch, pass, from);
            jsi_write_epoch(&rank.summary, &epoch);
            add_samples(&rank, &epoch, pass, count);
            free(epoch.edges.items);
            now_ns = epoch.end_ns;
            from = pass.site;
        }
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, now_ns));
    }
}

/* Rank 1 computes for `own_s` where the rest do for `others_s`, and all wait for the slowest. */
static hand_pass in_step(uint32_t rank, double own_s, double others_s, uint32_t site) {
    double compute_s = rank == 1 ? own_s : others_s;
    return (hand_pass){compute_s, 0.001 + fmax(own_s, others_s) - compute_s, .site = site};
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

static void a_lone_worker_is_not_set_against_its_manager(void **state) {
    write_script(*state, 2, 30, farm, 0);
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
    return in_step(rank, now_s > 3 && now_s < 6 ? 0.1 : 0.05, 0.05, LOOP);
}

static void without_evidence_the_cause_is_unknown(void **state) {
    write_script(*state, 2, 10, one_is_slow, ~(1U << JSI_MPI_NS));
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "unknown");
    assert_true(has_observed(*state, "not observed: CPU time"));
}

static void computing_with_no_usual_time_has_no_speed(void **state) {
    lab *in = *state;
    write_script(in, 2, 10, reads_input_first, 0);
    analyse(in, whole_variance);
    const json_t *speeds = json_object_get(json_array_get(json_object_get(in->result, "per_rank"), 0), "speed");
    assert_true(json_is_null(json_array_get(speeds, 5)));
    assert_float_equal(speed_at(in, 0, 8), 1, 0.01);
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

static void a_mild_fault_in_noise_does_not_become_the_usual(void **state) {
    write_script(*state, 2, 2.8, is_a_little_slow_in_noise, 0);
    analyse(*state, whole_variance);
    double sum = 0;
    for (int step = 10; step < 20; step++) sum += speed_at(*state, 1, 0.1 * step);
    assert_float_equal((sum / 10), (1 / 1.13), 0.02);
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
    assert_float_equal(jsi_number_at(finding, "lost_s"), 0.8, 0.1);
}

static hand_pass sleeps_outside_then_inside(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double before_s = now_s > 3 && now_s < 5 ? 0.04 : 0, in_s = now_s >= 5 && now_s < 7 ? 0.04 : 0;
    if (rank != 1) return (hand_pass){0.05, 0.001 + before_s + in_s, .site = LOOP};
    return (hand_pass){0.05 + before_s, 0.001 + in_s, before_s + in_s, .site = LOOP};
}

static void sleeps_outside_and_then_inside_calls_are_one_finding(void **state) {
    write_script(*state, 2, 10, sleeps_outside_then_inside, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_SLEEP, 1, 1, 3, 7, 0), "blocked");
}

static hand_pass is_slow_for_a_whole_phase(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    return now_s > 3 && now_s < 6 ? in_step(rank, 0.1, 0.05, OTHER_LOOP) : in_step(rank, 0.1, 0.1, LOOP);
}

static void a_rank_that_is_slow_for_a_whole_phase_is_set_against_its_peers(void **state) {
    write_script(*state, 2, 10, is_slow_for_a_whole_phase, 0);
    const json_t *finding = diagnose(*state, 1);
    assert_finds(finding, fault_of(JSI_PLANT_WORK, 1, 1, 3, 6, 1), "slow_code");
    assert_float_equal(jsi_number_at(finding, "lost_s"), 1.5, 0.15);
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

static hand_pass writes_for_all(uint32_t rank, double now_s, uint64_t number) {
    (void)now_s;
    return number == 40 ? in_step(rank, 2, 0.1, ONCE) : in_step(rank, 0.1, 0.1, LOOP);
}

static void a_rank_with_a_job_of_its_own_is_no_anomaly(void **state) {
    write_script(*state, 6, 10, writes_for_all, 0);
    diagnose(*state, 0);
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
    assert_string_equal(jsi_text_at(finding, "cause"), "cpu_contention");
    assert_float_equal(jsi_number_at(finding, "lost_s"), 0.4, 0.1);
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

/* For a while rank 1 runs a longer loop, at that loop's usual speed. */
static hand_pass waits_for_a_rank_that_is_always_busy(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    bool later = now_s > 3 && now_s < 6;
    if (rank == 1)
        return later ? (hand_pass){0.099, 0.001, .site = OTHER_LOOP} : (hand_pass){0.079, 0.001, .site = LOOP};
    return (hand_pass){0.079, later ? 0.021 : 0.001, .site = LOOP};
}

static void longer_calls_are_no_slow_network_while_a_rank_never_waits(void **state) {
    write_script(*state, 2, 10, waits_for_a_rank_that_is_always_busy, 0);
    assert_never_finds(*state, "network");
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
    assert_float_equal(jsi_number_at(finding, "lost_s"), 0.42, 0.08); /* 35 steps of 12 ms */
}

/* Rank 1 dozes from 3 to 7 s. For the first 0.8 s of that its steps happen to be shorter by as much. */
static hand_pass dozes_in_short_steps(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    double asleep_s = now_s > 3 && now_s < 7 ? 0.015 : 0, work_s = now_s > 3 && now_s < 3.8 ? 0.085 : 0.1;
    hand_pass pass = in_step(rank, work_s + asleep_s, work_s, LOOP);
    pass.asleep_s = rank == 1 ? asleep_s : 0;
    pass.sleeps = pass.asleep_s > 0 ? 30 : 0;
    return pass;
}

static void counted_sleeps_give_the_span_where_the_steps_hide_them(void **state) {
    write_script(*state, 2, 12, dozes_in_short_steps, 0);
    assert_finds(diagnose(*state, 1), fault_of(JSI_PLANT_SLEEP, 1, 1, 3, 7, 0), "blocked");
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
    free(text);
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
    assert_float_equal(jsi_number_at(finding, "lost_s"), 1.6, 0.2); /* 27 steps of 60 ms */
}

/* For a moment the ranks lose their cores in turn, and each waits while the other is off. */
static hand_pass are_delayed_in_turn(uint32_t rank, double now_s, uint64_t number) {
    (void)rank;
    (void)number;
    double delay_s = now_s > 2 && now_s < 2.3 ? 0.025 : 0;
    return (hand_pass){0.05 + delay_s, 0.03 + delay_s, .delay_s = delay_s, .site = LOOP};
}

static void ranks_that_lose_their_cores_in_turn_are_no_slow_network(void **state) {
    write_script(*state, 2, 4, are_delayed_in_turn, 0);
    assert_never_finds(*state, "network");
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

/* Calls are slow from 2 to 6 s. From 3 s rank 1 does more work too, while its probe is slow to no effect. */
static hand_pass works_more_while_messages_are_slow(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    hand_pass pass = in_step(rank, now_s > 3 && now_s < 6 ? 0.07 : 0.05, 0.05, LOOP);
    pass.call_s += now_s > 2 && now_s < 6 ? 0.05 : 0;
    pass.probe_slowdown = now_s > 1 && now_s < 7 ? 0.3 : 0;
    return pass;
}

static void work_beside_slow_messages_is_not_placed_in_a_call(void **state) {
    write_script(*state, 2, 10, works_more_while_messages_are_slow, 0);
    const json_t *evidence = json_object_get(finding_of(*state, "slow_code"), "evidence");
    assert_true(jsi_starts_with(json_string_value(json_array_get(evidence, 1)), "most of the extra time lay after"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(start_up_on_one_rank_is_no_anomaly),
        TEST(a_manager_with_tasks_of_random_length_is_no_anomaly),
        TEST(a_slow_worker_costs_its_part_of_the_capacity),
        TEST(waiting_long_after_the_fault_counts),
        TEST(slowness_that_delays_nobody_is_no_anomaly),
        TEST(larger_messages_are_no_slow_network),
        TEST(without_evidence_the_cause_is_unknown),
        TEST(computing_with_no_usual_time_has_no_speed),
        TEST(a_core_that_flickers_is_a_slow_core),
        TEST(two_faults_on_one_rank_are_told_apart),
        TEST(a_rank_stopped_inside_a_call_is_the_culprit),
        TEST(a_stop_counts_though_its_call_was_not_being_timed),
        TEST(ranks_that_wait_asleep_are_victims),
        TEST(a_lone_worker_is_not_set_against_its_manager),
        TEST(short_sleeps_from_start_to_end_are_found),
        TEST(sleeps_outside_and_then_inside_calls_are_one_finding),
        TEST(a_rank_that_is_slow_for_a_whole_phase_is_set_against_its_peers),
        TEST(a_phase_on_a_slow_core_is_not_more_work),
        TEST(code_that_runs_once_is_judged_only_by_enough_peers),
        TEST(a_rank_with_a_job_of_its_own_is_no_anomaly),
        TEST(a_core_taken_for_a_moment_by_nobody_in_sight_is_no_anomaly),
        TEST(a_culprits_later_waiting_does_not_undo_what_it_cost),
        TEST(checkpoints_that_the_ranks_see_differently_are_no_anomaly),
        TEST(a_mild_fault_in_noise_does_not_become_the_usual),
        TEST(longer_calls_are_no_slow_network_while_a_rank_never_waits),
        TEST(waiting_for_a_slow_core_is_no_time_to_spare),
        TEST(counted_sleeps_give_the_span_where_the_steps_hide_them),
        TEST(the_cost_of_tracing_is_not_the_programs_work),
        TEST(a_steady_cost_of_tracing_hides_no_work),
        TEST(more_of_the_same_code_is_said_to_be_ambiguous),
        TEST(steps_that_shrink_steadily_are_no_fault),
        TEST(page_faults_are_not_also_more_work),
        TEST(ranks_that_lose_their_cores_in_turn_are_no_slow_network),
        TEST(a_function_that_a_short_window_missed_is_not_new),
        TEST(work_beside_slow_messages_is_not_placed_in_a_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
