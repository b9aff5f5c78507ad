/* PAPI's formulas, and counters that take turns. This machine may have no counters, so the readings are made up. */
#include "launch/formula.h"
#include "sampler/system/perf_event.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_flop_count_is_a_weighted_sum(void **state) {
    /* PAPI_DP_OPS on Skylake: scalar, and packed in 128, 256 and 512 bits. */
    double weights[JSI_MAX_OPERANDS];
    (void)state;
    assert_true(jsi_weigh_events("DERIVED_POSTFIX", "N0|N1|2|*|+|N2|4|*|+|N3|8|*|+|", 4, weights));
    assert_memory_equal(weights, ((double[]){1, 2, 4, 8}), 4 * sizeof(double));
    assert_true(jsi_weigh_events("DERIVED_POSTFIX", "3|N0|N1|-|*|2|/|", 2, weights));
    assert_memory_equal(weights, ((double[]){1.5, -1.5}), 2 * sizeof(double));
    assert_true(jsi_weigh_events("DERIVED_SUB", "", 3, weights));
    assert_memory_equal(weights, ((double[]){1, -1, -1}), 3 * sizeof(double));
}

static void what_is_no_sum_of_events_is_refused(void **state) {
    static const char *const formulas[] = {"N0|N1|/|", "N0|N1|*|", "N0|#|*|", "N0|1|+|", "N0|+|", "N2|", "N0|N1|"};
    double weights[JSI_MAX_OPERANDS];
    (void)state;
    for (size_t i = 0; i < JSI_COUNT(formulas); i++)
        assert_false(jsi_weigh_events("DERIVED_POSTFIX", formulas[i], 2, weights));
    assert_false(jsi_weigh_events("DERIVED_PS", "", 2, weights));
}

static void weights_reach_the_job(void **state) {
    jsi_perf_event sent = {.name = "PAPI_X", .terms = {{.weight = -1.5, .type = PERF_TYPE_SOFTWARE}}, .term_count = 1};
    jsi_perf_event got;
    jsi_buffer text = {0};
    (void)state;
    jsi_perf_event_write(&text, &sent);
    jsi_put_bytes(&text, "", 1);
    assert_true(jsi_perf_event_read(&(const char *){(const char *)text.items}, &got));
    assert_float_equal(got.terms[0].weight, -1.5, 0);
    free(text.items);
}

/* 1,000 passes of 1 us count 7 each. The counter runs for 250 of them in a row. */
static void short_passes_add_up_to_the_whole_count(void **state) {
    jsi_perf_reading now = {.value = 70000, .enabled_ns = 40000000, .running_ns = 10000000};
    double total = 0;
    (void)state;
    for (int pass = 0; pass < 1000; pass++) {
        jsi_perf_reading before = now;
        now.enabled_ns += 1000;
        if (pass < 250) now.running_ns += 1000, now.value += 7;
        total += jsi_scaled_count(&before, &now);
    }
    assert_float_equal(total, 7000, 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flop_count_is_a_weighted_sum), cmocka_unit_test(what_is_no_sum_of_events_is_refused),
        cmocka_unit_test(weights_reach_the_job), cmocka_unit_test(short_passes_add_up_to_the_whole_count)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
