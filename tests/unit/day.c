/* A long run stays small, and keeps what matters. */
#include "overhead/day.h"
#include "diagnosing.h"
#include "selector/budget.h"
#include "selector/pace.h"

static const uint64_t DAY_NS = 86400 * JSI_S;

static void a_noisy_day_is_small_and_still_shows_a_short_fault_in_hour_20(void **state) {
    /* What recorded runs of LAMMPS take, rounded up. There is a sample in each millisecond. */
    const double event_bytes = 5, sample_bytes = 9, window_bytes = 200;
    lab *in = *state;
    jsi_day day = jsi_default_day(2);
    jsi_day_of_rank ranks[2];
    day.save_every_ns = 20 * JSI_S;
    start_afresh(in);
    assert_true(jsi_day_write(&day, in->folder, ranks));
    for (const jsi_day_of_rank *rank = ranks; rank < ranks + 2; rank++) {
        double detail_bytes = event_bytes * rank->events + window_bytes * (double)rank->promotions +
                              sample_bytes * (double)rank->promoted_ns / JSI_MS;
        assert_in_range(rank->logged_bytes + 2 * rank->largest_tail_bytes + (uint64_t)detail_bytes, 1e6, 5e6);
    }
    assert_true(ranks[1].promoted_in_fault_ns >= 50 * JSI_MS);

    /* The day's slow spells are real too, and together may cost more than the fault. */
    const json_t *worst = finding_of(in, "slow_code");
    assert_ranks(json_object_get(worst, "ranks"), 1, 1);
    assert_float_equal(number_at(worst, "start_s"), day.fault.begin_s, 0.4);
    assert_float_equal(number_at(worst, "end_s"), day.fault.end_s, 0.4);
}

static void severe_noise_neither_fills_the_log_nor_hides_a_longer_fault(void **state) {
    (void)state;
    const uint64_t fault_ns = DAY_NS - 10 * JSI_S, noise_every_ns = 2 * JSI_S;
    jsi_pace pace = {0};
    uint64_t open_since_ns = 0, records = 0, records_in_fault = 0;
    for (uint64_t now_ns = 0; now_ns < DAY_NS; now_ns += JSI_EPOCH_NS) {
        bool in_fault = now_ns >= fault_ns && now_ns < fault_ns + 3 * JSI_S;
        double departure = in_fault || now_ns % noise_every_ns == 0 ? 0.5 : 0;
        jsi_cuts cuts = jsi_pace_epoch(&pace, open_since_ns, now_ns, now_ns + JSI_EPOCH_NS, departure);
        if (cuts.before) open_since_ns = now_ns;
        if (cuts.after) open_since_ns = now_ns + JSI_EPOCH_NS;
        *(in_fault ? &records_in_fault : &records) += cuts.before + cuts.after;
    }
    assert_in_range(records, 1, 2500);
    assert_in_range(records_in_fault, 25, 31);
}

static void frequent_promotions_get_shorter_but_do_not_stop(void **state) {
    (void)state;
    jsi_budget budget = jsi_budget_start(0.01), unlimited = jsi_budget_start(0);
    uint64_t total_ns = 0, length_ns = 0;
    for (uint64_t now_ns = 0; now_ns < DAY_NS; now_ns += 60 * JSI_S) {
        total_ns += length_ns = jsi_budget_take_promotion(&budget, now_ns, JSI_S);
        if (now_ns < 1200 * JSI_S) assert_int_equal(length_ns, JSI_S);
        assert_int_equal(jsi_budget_take_promotion(&unlimited, now_ns, JSI_S), JSI_S);
    }
    assert_in_range(length_ns, 50 * JSI_MS, 100 * JSI_MS);
    assert_in_range(total_ns, 60 * JSI_S, 120 * JSI_S);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_noisy_day_is_small_and_still_shows_a_short_fault_in_hour_20),
        cmocka_unit_test(severe_noise_neither_fills_the_log_nor_hides_a_longer_fault),
        cmocka_unit_test(frequent_promotions_get_shorter_but_do_not_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
