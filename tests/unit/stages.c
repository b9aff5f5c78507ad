/* Each stage of the diagnosis alone, on input that is made by hand. */
#include "aggregate/diagnosis/classify.h"
#include "aggregate/diagnosis/cost.h"
#include "aggregate/diagnosis/detect.h"
#include "aggregate/diagnosis/merge.h"
#include "reporting.h"

enum { EPOCHS = 64, PASSES = 10, FIRST_SLOW = 20, END_SLOW = 40 };
#define MS 1e6

/* One edge of 5 ms a pass. In the slow epochs it takes 9 ms, of which `asleep_ms` are sleep. */
static jsi_attributed rank_with(double asleep_ms) {
    jsi_attributed rank = {.history = {.thread = JSI_WHOLE_RANK, .observed = UINT64_MAX}};
    jsi_history_edge edge = {.key = 1, .site = 1, .last = EPOCHS - 1, .kind = JSI_CALL_BARRIER};
    for (uint32_t at = 0; at < EPOCHS; at++) {
        bool slow = at >= FIRST_SLOW && at < END_SLOW;
        double compute_ns = PASSES * (slow ? 9 : 5) * MS, call_ns = PASSES * MS, length_ns = compute_ns + call_ns;
        JSI_PUSH(rank.history.passes, (jsi_passes){0, at, at + 1 < EPOCHS ? at + 1 : JSI_NO_PASSES, length_ns, PASSES,
                                                   PASSES, compute_ns, 0, call_ns, MS});
        JSI_PUSH(rank.history.intervals,
                 (jsi_interval){edge.time_ns, edge.time_ns + length_ns, call_ns,
                                .asleep_ns = slow * PASSES * asleep_ms * MS, .first_passes = at, .end_passes = at + 1});
        edge.count += PASSES;
        edge.compute_ns += compute_ns;
        edge.present_ns = edge.time_ns += length_ns;
    }
    JSI_PUSH(rank.history.edges, edge);
    return rank;
}

static void free_rank(jsi_attributed *rank) {
    jsi_history_free(&rank->history);
    jsi_baseline_free(&rank->baseline);
    free(rank->excess.items);
}

static void the_baseline_is_the_level_of_the_calm_times(void **state) {
    (void)state;
    jsi_attributed rank = rank_with(0);
    jsi_find_baseline(&rank.history, NULL, &rank.baseline);
    assert_true(rank.baseline.edges.items[0].known && rank.baseline.edges.items[0].main);
    assert_float_equal(rank.baseline.edges.items[0].compute_ns, (5 * MS), 1);
    assert_float_equal(rank.baseline.intervals.items[FIRST_SLOW].observed_ns, (90 * MS), 1);
    free_rank(&rank);
}

static void attribution_gives_sleep_what_was_counted_and_work_the_rest(void **state) {
    (void)state;
    jsi_attributed rank = rank_with(3);
    jsi_find_baseline(&rank.history, NULL, &rank.baseline);
    jsi_attribute_excess(&rank.history, &rank.baseline, NULL, &rank.excess);
    assert_float_equal(rank.excess.items[FIRST_SLOW].by_symptom[JSI_SYMPTOM_SLEEP], (30 * MS), 1);
    assert_float_equal(rank.excess.items[FIRST_SLOW].by_symptom[JSI_SYMPTOM_WORK], (10 * MS), 1);
    assert_float_equal(rank.excess.items[0].extra_ns, 0, 1);
    free_rank(&rank);
}

static void detection_finds_the_span_in_which_a_symptom_stays_high(void **state) {
    (void)state;
    jsi_attributed rank = rank_with(0);
    rank.baseline.main_end_ns = INFINITY;
    jsi_need(JSI_RESERVE(rank.baseline.edges, 1));
    for (uint32_t at = 0; at < EPOCHS; at++)
        JSI_PUSH(rank.excess,
                 (jsi_excess){.by_symptom[JSI_SYMPTOM_PAGES] = at >= FIRST_SLOW && at < END_SLOW ? 40 * MS : MS});
    jsi_episodes found = {0};
    jsi_detect(&rank, &(jsi_detection){.min_loss_ns = 50 * MS}, &found);
    assert_int_equal(found.count, 1);
    assert_int_equal(found.items[0].symptom, JSI_SYMPTOM_PAGES);
    assert_float_equal(found.items[0].begin_ns, (20 * 60 * MS), 1);
    assert_float_equal(found.items[0].excess_ns, (20 * 40 * MS), 1);
    free(found.items);
    free_rank(&rank);
}

static jsi_episode episode_of(uint32_t rank, jsi_symptom symptom, double begin_s, double end_s, double excess_s) {
    return (jsi_episode){rank,
                         JSI_WHOLE_RANK,
                         .symptom = symptom,
                         .bursts = 1,
                         .begin_ns = 1e9 * begin_s,
                         .end_ns = 1e9 * end_s,
                         .active_ns = 1e9 * (end_s - begin_s),
                         .excess_ns = 1e9 * excess_s,
                         .own_loss_ns = 1e9 * excess_s,
                         .ranks_at_once = 1};
}

static void merging_joins_episodes_of_one_kind_time_and_strength(void **folder) {
    jsi_synthetic_job written = jsi_synthetic_default(8, 1);
    write_job(&written, *folder, NULL);
    jsi_job *job = open_job(*folder, NULL);
    jsi_episode all[] = {episode_of(0, JSI_SYMPTOM_DELAY, 1, 3, 1), episode_of(1, JSI_SYMPTOM_DELAY, 1, 3.2, 0.9),
                         episode_of(2, JSI_SYMPTOM_PAGES, 1, 3, 0.8), episode_of(3, JSI_SYMPTOM_DELAY, 5, 7, 0.7)};
    size_t left_out = 0;
    jsi_findings found = jsi_merge_episodes(job, &(jsi_episodes){all, .count = JSI_COUNT(all)}, 8, &left_out);
    assert_int_equal(found.count, 3);
    assert_string_equal(jsi_rank_set_label(&found.items[0].ranks).text, "0-1");
    jsi_job_close(job);
}

static jsi_cause cause_of(jsi_symptom symptom, uint32_t evidence, jsi_interval metrics, size_t hosts) {
    jsi_finding finding = {.lead = episode_of(0, symptom, 1, 2, 0.5)};
    finding.lead.evidence = evidence;
    finding.lead.metrics = metrics;
    jsi_classify(&finding, hosts);
    return finding.cause;
}

static void a_cause_needs_evidence_for_it(void **state) {
    (void)state;
    const jsi_interval nothing = {0};
    assert_int_equal(cause_of(JSI_SYMPTOM_TRANSFER, 0, nothing, 1), JSI_CAUSE_UNKNOWN);
    assert_int_equal(cause_of(JSI_SYMPTOM_TRANSFER, 0, nothing, 2), JSI_CAUSE_NETWORK);
    const jsi_interval sends = {.sent_bytes = 1e6, .io_bytes = 1e6};
    assert_int_equal(cause_of(JSI_SYMPTOM_STOPPED, JSI_SLEEP_OBSERVED, sends, 1), JSI_CAUSE_NETWORK);
    assert_int_equal(cause_of(JSI_SYMPTOM_STOPPED, JSI_SLEEP_OBSERVED, nothing, 2), JSI_CAUSE_BLOCKED);
    assert_int_equal(cause_of(JSI_SYMPTOM_TRANSFER, JSI_BACKLOG, nothing, 2), JSI_CAUSE_BACKLOG);
    assert_int_equal(cause_of(JSI_SYMPTOM_DELAY, 0, (jsi_interval){.delay_ns = 9, .throttled_ns = 8}, 1),
                     JSI_CAUSE_CPU_QUOTA);
    assert_int_equal(cause_of(JSI_SYMPTOM_DELAY, 0, (jsi_interval){.delay_ns = 9}, 1), JSI_CAUSE_CPU_CONTENTION);
    assert_int_equal(cause_of(JSI_SYMPTOM_WORK, 0, nothing, 1), JSI_CAUSE_UNKNOWN);
    assert_int_equal(cause_of(JSI_SYMPTOM_WORK, JSI_CORE_OBSERVED, nothing, 1), JSI_CAUSE_SLOW_CODE);
    assert_int_equal(cause_of(JSI_SYMPTOM_WORK, JSI_CORE_OBSERVED | JSI_TENTATIVE, nothing, 1), JSI_CAUSE_NONE);
}

/* From 2 to 4 s the first loses half of the time and the second a quarter, so the job loses half. */
static void faults_at_one_time_share_the_cost_of_the_worst(void **state) {
    (void)state;
    jsi_finding all[] = {{episode_of(0, JSI_SYMPTOM_WORK, 0, 4, 2), .lost_ns = 2e9},
                         {episode_of(1, JSI_SYMPTOM_WORK, 2, 6, 1), .lost_ns = 1e9}};
    jsi_share_costs(&(jsi_findings){all, .count = JSI_COUNT(all)});
    assert_float_equal(all[0].lost_ns, 1.75e9, 1);
    assert_float_equal(all[1].lost_ns, 0.75e9, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_baseline_is_the_level_of_the_calm_times),
        cmocka_unit_test(attribution_gives_sleep_what_was_counted_and_work_the_rest),
        cmocka_unit_test(detection_finds_the_span_in_which_a_symptom_stays_high),
        IN_FOLDER(merging_joins_episodes_of_one_kind_time_and_strength),
        cmocka_unit_test(a_cause_needs_evidence_for_it),
        cmocka_unit_test(faults_at_one_time_share_the_cost_of_the_worst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
