/* When a rank traces itself, and which of its epochs merge. */
#include "selector/watch.h"
#include "selector/pace.h"
#include "selector/straggler.h"
#include "synthetic/by_hand.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { PASSES = 100, PROBE_NS = 8000 };

typedef struct {
    jsi_watch watch;
    uint64_t now_ns;
} rank;

/* Shares of the epoch. A pass usually computes for half of its time. */
typedef struct {
    double compute, delay, probe_slowdown, asleep;
} epoch_shape;

/* Returns how often the rank asked to be promoted. */
static unsigned play(rank *self, unsigned epochs, epoch_shape shape) {
    unsigned promotions = 0;
    for (unsigned i = 0; i < epochs; i++, self->now_ns += JSI_EPOCH_NS) {
        double pass_ns = (double)JSI_EPOCH_NS / PASSES;
        jsi_edge_sum edge = jsi_hand_edge(1, 1, PASSES, shape.compute * pass_ns, (1 - shape.compute) * pass_ns);
        jsi_epoch epoch = {self->now_ns, self->now_ns + JSI_EPOCH_NS, .edges = {&edge, 1, 1}};
        epoch.metrics[JSI_RUN_DELAY_NS] = (uint64_t)(shape.delay * JSI_EPOCH_NS);
        epoch.metrics[JSI_PROBE_NS] = (uint64_t)(PROBE_NS * (1 + shape.probe_slowdown));
        epoch.metrics[JSI_PROBES] = 1;
        epoch.metrics[JSI_MAIN_CPU_NS] = (uint64_t)((1 - shape.delay - shape.asleep) * JSI_EPOCH_NS);
        promotions += jsi_watch_epoch(&self->watch, &epoch, 0).promote;
    }
    return promotions;
}

static const epoch_shape BASELINE = {.compute = 0.5}, SLOW = {.compute = 0.9};

static unsigned promotions_after_a_calm_start(unsigned epochs, epoch_shape shape) {
    rank self = {0};
    assert_int_equal(play(&self, 20, BASELINE), 0);
    unsigned promotions = play(&self, epochs, shape) + play(&self, 20, BASELINE);
    jsi_watch_free(&self.watch);
    return promotions;
}

static void a_rank_that_turns_slow_is_promoted_and_a_blip_is_not(void **state) {
    (void)state;
    assert_int_equal(promotions_after_a_calm_start(10, SLOW), 1);
    assert_int_equal(promotions_after_a_calm_start(2, SLOW), 0);
}

static void what_the_machine_explains_needs_no_stacks(void **state) {
    (void)state;
    assert_int_equal(promotions_after_a_calm_start(10, (epoch_shape){.compute = 0.9, .delay = 0.4}), 0);
    assert_int_equal(promotions_after_a_calm_start(10, (epoch_shape){.compute = 0.7, .probe_slowdown = 0.4}), 0);
}

static void a_sleep_promotes_even_on_a_slow_core(void **state) {
    (void)state;
    epoch_shape shape = {.compute = 0.7, .probe_slowdown = 0.4, .asleep = 0.1};
    assert_int_equal(promotions_after_a_calm_start(10, shape), 1);
}

/* The program feels half of the probe's slowdown, and then does 15% more work. */
static void mild_work_promotes_on_a_core_that_is_known_to_flicker(void **state) {
    (void)state;
    rank self = {0};
    for (unsigned i = 0; i < 20; i++) {
        double slowdown = i % 3 ? 0 : 0.5;
        assert_int_equal(play(&self, 1, (epoch_shape){.compute = 0.6 * (1 + slowdown / 2), .probe_slowdown = slowdown}),
                         0);
    }
    assert_int_equal(play(&self, 5, (epoch_shape){.compute = 0.6 * 1.25, .probe_slowdown = 0.5}), 0);
    assert_int_equal(play(&self, 5, (epoch_shape){.compute = 0.6 * 1.25 * 1.15, .probe_slowdown = 0.5}), 1);
    jsi_watch_free(&self.watch);
}

static jsi_call_kind kind_of(uint32_t site) { return (jsi_call_kind)site; }

/* In an hour of 100 calls an epoch, of which the quickest takes `least_ns`. */
static unsigned promotions_of_a_rank_whose_calls_take(double call_ns, double least_ns, jsi_call_kind kind) {
    jsi_straggler straggler = {0};
    unsigned promotions = 0;
    for (uint64_t now_ns = 0; now_ns < 3600 * JSI_S; now_ns += JSI_EPOCH_NS) {
        jsi_edge_sum edge = jsi_hand_edge(kind, kind, PASSES, 1e6 - call_ns, call_ns);
        edge.least_call_ns = least_ns;
        jsi_epoch epoch = {now_ns, now_ns + JSI_EPOCH_NS, .edges = {&edge, 1, 1}};
        promotions += jsi_straggler_epoch(&straggler, &epoch, kind_of);
    }
    return promotions;
}

static void only_the_rank_that_never_waits_in_collectives_traces_itself(void **state) {
    (void)state;
    /* At 0.8, 8, 80 and 800 s. */
    assert_int_equal(promotions_of_a_rank_whose_calls_take(3e3, 2e3, JSI_CALL_ALL_TO_ALL), 4);
    assert_int_equal(promotions_of_a_rank_whose_calls_take(20e3, 2e3, JSI_CALL_ALL_TO_ALL), 0);
    assert_int_equal(promotions_of_a_rank_whose_calls_take(300e3, 299e3, JSI_CALL_ALL_TO_ALL), 0);
    assert_int_equal(promotions_of_a_rank_whose_calls_take(3e3, 2e3, JSI_CALL_RECEIVE), 0);
}

static void slow_calls_may_take_some_of_a_stragglers_time(void **state) {
    (void)state;
    for (unsigned percent = 5; percent <= 45; percent += 40) {
        jsi_straggler straggler = {.has_slow_calls = true};
        bool promoted = false;
        for (uint64_t now_ns = 0; now_ns < JSI_S; now_ns += JSI_EPOCH_NS) {
            jsi_edge_sum edge =
                jsi_hand_edge(JSI_CALL_ALL_TO_ALL, JSI_CALL_ALL_TO_ALL, PASSES, (100 - percent) * 1e4, percent * 1e4);
            promoted |= jsi_straggler_epoch(
                &straggler, &(jsi_epoch){now_ns, now_ns + JSI_EPOCH_NS, .edges = {&edge, 1, 1}}, kind_of);
        }
        assert_int_equal(promoted, percent == 5);
    }
}

static void promotions_grow_rarer_while_an_episode_lasts(void **state) {
    (void)state;
    assert_in_range(promotions_after_a_calm_start(3000, SLOW), 2, 8);
}

static void a_cold_start_and_noise_do_not_hide_a_doubled_step(void **state) {
    (void)state;
    rank self = {0};
    play(&self, 1, (epoch_shape){.compute = 1});
    for (unsigned i = 0; i < 30; i++) assert_int_equal(play(&self, 1, (epoch_shape){.compute = i % 2 ? 0.3 : 0.6}), 0);
    assert_int_equal(play(&self, 5, SLOW), 1);
    jsi_watch_free(&self.watch);
}

static void a_stall_is_promoted_before_it_ends(void **state) {
    (void)state;
    rank self = {0};
    play(&self, 20, BASELINE);
    jsi_epoch empty = {.begin_ns = self.now_ns, .end_ns = self.now_ns + JSI_EPOCH_NS};
    assert_false(jsi_watch_epoch(&self.watch, &empty, 100 * JSI_MS).promote);
    assert_true(jsi_watch_epoch(&self.watch, &empty, 300 * JSI_MS).promote);
    jsi_watch_free(&self.watch);
}

/* Counts the records of a day, and those that end in the unusual span. */
static unsigned records_of_a_day(uint64_t unusual_from_ns, uint64_t unusual_until_ns, unsigned *in_span) {
    jsi_pace pace = {0};
    unsigned records = 0;
    for (uint64_t now_ns = 0, open_ns = 0; now_ns < JSI_S * 24 * 3600; now_ns += JSI_EPOCH_NS) {
        bool unusual = now_ns >= unusual_from_ns && now_ns < unusual_until_ns;
        jsi_cuts cuts = jsi_pace_epoch(&pace, open_ns, now_ns, now_ns + JSI_EPOCH_NS, unusual ? 0.5 : 0);
        if (cuts.before) open_ns = now_ns;
        if (cuts.after) open_ns = now_ns + JSI_EPOCH_NS;
        records += cuts.before + cuts.after;
        *in_span += unusual && cuts.after;
    }
    return records;
}

static void quiet_epochs_merge_and_unusual_ones_stay_fine(void **state) {
    (void)state;
    unsigned in_span = 0;
    /* A day has 288 spans of 300 s. */
    assert_in_range(records_of_a_day(70000 * JSI_S, 70003 * JSI_S, &in_span), 288, 1000);
    assert_int_equal(in_span, 30);
    assert_in_range(records_of_a_day(0, UINT64_MAX, &in_span), 288, 2400);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_turns_slow_is_promoted_and_a_blip_is_not),
        cmocka_unit_test(what_the_machine_explains_needs_no_stacks),
        cmocka_unit_test(a_sleep_promotes_even_on_a_slow_core),
        cmocka_unit_test(mild_work_promotes_on_a_core_that_is_known_to_flicker),
        cmocka_unit_test(only_the_rank_that_never_waits_in_collectives_traces_itself),
        cmocka_unit_test(slow_calls_may_take_some_of_a_stragglers_time),
        cmocka_unit_test(promotions_grow_rarer_while_an_episode_lasts),
        cmocka_unit_test(a_cold_start_and_noise_do_not_hide_a_doubled_step),
        cmocka_unit_test(a_stall_is_promoted_before_it_ends),
        cmocka_unit_test(quiet_epochs_merge_and_unusual_ones_stay_fine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
