/* How many calls are timed within a budget. The test plays the helper, and says how long each epoch was. */
#include "sampler/calls/tally.h"
#include "reporting.h"
#include "sampler/process.h"

/* A quarter of a 1% budget is 250 us an epoch. That times 12,500 calls in a row at two readings of 10 ns each, or
 * 2,500 among untimed ones at ten. */
enum { READ_NS = 10, IN_A_ROW = 12500, AMONG_UNTIMED = 2500 };

static jsi_tally tally;

__attribute__((noinline)) static void make_call(void) {
    jsi_call call;
    assert_true(jsi_enter(&call, 0, false, (uintptr_t)__builtin_return_address(0), 0));
    jsi_returned(&call);
    jsi_leave(&call);
}

/* The loop's edge in the last of a few like epochs. */
static jsi_edge_sum settled_at(uint64_t calls) {
    const jsi_budget budget = jsi_budget_start(0.01);
    jsi_edge_sum busiest = {0};
    for (int round = 0; round < 3; round++) {
        jsi_epoch epoch = {.end_ns = JSI_EPOCH_NS};
        for (volatile uint64_t call = 0; call < calls; call++) make_call();
        jsi_tally_close(&tally, &budget, &epoch);
        busiest = (jsi_edge_sum){0};
        JSI_EACH (sum, epoch.edges)
            if (sum->count > busiest.count) busiest = *sum;
        free(epoch.edges.items);
    }
    return busiest;
}

static void calls_that_the_budget_can_pay_for_are_all_timed(void **unused) {
    (void)unused;
    jsi_edge_sum edge = settled_at(IN_A_ROW - 500);
    assert_int_equal(edge.count, IN_A_ROW - 500);
    assert_int_equal(edge.timed, edge.count);
}

static void thinning_allows_for_what_a_lone_timed_call_costs(void **unused) {
    (void)unused;
    jsi_edge_sum edge = settled_at(250000);
    assert_int_equal(edge.count, 250000);
    assert_in_range(edge.timed, 0.85 * AMONG_UNTIMED, 1.15 * AMONG_UNTIMED);
}

int main(void) {
    static const jsi_function functions[] = {{"MPI_Send", JSI_CALL_SEND, 0, JSI_AWAITS_NOTHING}};
    static const jsi_wrappers wrappers = {.functions = functions};
    jsi_start_clock();
    jsi_self.clock_read_ns = READ_NS;
    jsi_edges_start(&wrappers);
    const struct CMUnitTest tests[] = {cmocka_unit_test(calls_that_the_budget_can_pay_for_are_all_timed),
                                       cmocka_unit_test(thinning_allows_for_what_a_lone_timed_call_costs)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    jsi_tally_free(&tally);
    return failures;
}
