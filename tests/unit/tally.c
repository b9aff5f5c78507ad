/* How many calls are timed within a budget. The test plays the helper, and says how long each epoch was. */
#include "sampler/calls/tally.h"
#include "calling.h"
#include "reporting.h"
#include "sampler/core/process.h"

/* A quarter of a 1% budget is 250 us an epoch. That times 12,500 calls in a row at two readings of 10 ns each, or
 * 2,500 among untimed ones at ten. */
enum { READ_NS = 10, TIMING_NS = 250000, IN_A_ROW = 12500, AMONG_UNTIMED = 2500 };

static jsi_tally tally;

typedef struct {
    uint64_t calls, timed, timing_ns;
} outcome;

static outcome run_epoch(unsigned outer_calls, unsigned inner_calls) {
    const jsi_budget budget = jsi_budget_start(0.01);
    jsi_epoch epoch = {.end_ns = JSI_EPOCH_NS};
    uint64_t chores_before = jsi_locals.thread->tool_ticks;
    for (volatile unsigned outer = 0; outer < outer_calls; outer++) {
        make_call(SEND, false);
        for (volatile unsigned inner = 0; inner < inner_calls; inner++) make_call(SEND, false);
    }
    jsi_tally_close(&tally, &budget, &epoch);
    uint64_t chores_ns = (uint64_t)((double)(jsi_locals.thread->tool_ticks - chores_before) * jsi_ns_per_tick());
    outcome seen = {.timing_ns = epoch.metrics[JSI_TOOL_NS] - epoch.metrics[JSI_COUNTING_NS] - chores_ns};
    JSI_EACH (sum, epoch.edges) seen.calls += sum->count, seen.timed += sum->timed;
    free(epoch.edges.items);
    assert_int_equal(seen.calls, outer_calls * (1 + inner_calls));
    return seen;
}

/* The last of a few like epochs. */
static outcome settled_at(unsigned outer_calls, unsigned inner_calls) {
    for (int epoch = 0; epoch < 2; epoch++) run_epoch(outer_calls, inner_calls);
    return run_epoch(outer_calls, inner_calls);
}

static void calls_that_the_budget_can_pay_for_are_all_timed(void **unused) {
    (void)unused;
    outcome seen = settled_at(IN_A_ROW - 500, 0);
    assert_int_equal(seen.timed, seen.calls);
    assert_in_range(seen.timing_ns, 0.95 * TIMING_NS, TIMING_NS);
}

static void thinning_allows_for_what_a_lone_timed_call_costs(void **unused) {
    (void)unused;
    outcome seen = settled_at(250000, 0);
    assert_in_range(seen.timed, 0.85 * AMONG_UNTIMED, 1.15 * AMONG_UNTIMED);
    assert_in_range(seen.timing_ns, 0.85 * TIMING_NS, 1.15 * TIMING_NS);
}

static void rare_calls_among_thinned_ones_keep_to_the_budget_too(void **unused) {
    (void)unused;
    assert_in_range(settled_at(3000, 20).timing_ns, 0.5 * TIMING_NS, 1.15 * TIMING_NS);
}

int main(void) {
    jsi_start_clock();
    jsi_self.clock_read_ns = READ_NS;
    jsi_edges_start(&wrappers);
    const struct CMUnitTest tests[] = {cmocka_unit_test(calls_that_the_budget_can_pay_for_are_all_timed),
                                       cmocka_unit_test(thinning_allows_for_what_a_lone_timed_call_costs),
                                       cmocka_unit_test(rare_calls_among_thinned_ones_keep_to_the_budget_too)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    jsi_tally_free(&tally);
    return failures;
}
