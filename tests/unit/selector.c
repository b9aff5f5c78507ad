/* Properties of the choice of ranks and windows, and of the budget, over seeded settings. */
#include "dice.h"
#include "selector/behaviour.h"
#include "selector/budget.h"
#include "selector/ranks.h"
#include "selector/windows.h"

static const uint64_t START_NS = UINT64_C(1700000000123456789);

static void a_share_is_rounded_up_under_every_policy(void **unused) {
    (void)unused;
    for (dice chance = {1, 0}; chance.seed < 400; chance.seed++) {
        uint32_t ranks = 1 + (uint32_t)up_to_bits(&chance, 10), percent = (uint32_t)below(&chance, 101), selected = 0;
        jsi_settings settings = {
            .rank_share = percent / 100.0, .policy = (jsi_policy)below(&chance, 4), .seed = chance.seed};
        uint64_t interval = below(&chance, UINT32_MAX);
        for (uint32_t rank = 0; rank < ranks; rank++)
            selected += jsi_rank_is_selected(&settings, rank, ranks, interval);
        assert_int_equal(selected, (percent * ranks + 99) / 100);
    }
}

static void stride_reaches_every_host_and_many_places_on_a_host(void **unused) {
    enum { HOSTS = 50, PLACES = 20 };
    (void)unused;
    for (uint64_t seed = 0; seed < 20; seed++) {
        jsi_settings settings = {.rank_share = 0.05, .seed = seed};
        int on_host[HOSTS] = {0}, at_place[PLACES] = {0};
        for (uint32_t rank = 0; rank < HOSTS * PLACES; rank++)
            if (jsi_rank_is_selected(&settings, rank, HOSTS * PLACES, 0))
                on_host[rank / PLACES]++, at_place[rank % PLACES]++;
        for (int host = 0; host < HOSTS; host++) assert_int_equal(on_host[host], 1);
        for (int place = 0; place < PLACES; place++) assert_in_range(at_place[place], 1, 4);
    }
}

static void stride_takes_each_remainder_in_turn(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < 50; seed++) {
        jsi_settings settings = {.rank_share = 0.05, .seed = seed};
        unsigned remainders = 0;
        for (uint32_t rank = 0; rank < 64; rank++)
            remainders |= (unsigned)jsi_rank_is_selected(&settings, rank, 64, 0) << rank % 4;
        assert_int_equal(remainders, 0xf);
    }
}

static void rotation_gives_every_rank_the_same_turns(void **unused) {
    enum { RANKS = 37 };
    jsi_settings settings = {.rank_share = 0.1, .policy = JSI_ROTATE, .seed = 9};
    (void)unused;
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        int turns = 0;
        for (uint64_t interval = 1000; interval < 1000 + RANKS; interval++)
            turns += jsi_rank_is_selected(&settings, rank, RANKS, interval);
        assert_int_equal(turns, 4);
    }
}

static void random_selection_follows_the_seed_alone(void **unused) {
    jsi_settings one = {.rank_share = 0.2, .policy = JSI_RANDOM, .seed = 1}, other = one;
    int differences = 0;
    other.seed = 2;
    (void)unused;
    for (uint32_t rank = 0; rank < 500; rank++) {
        assert_int_equal(jsi_rank_is_selected(&one, rank, 500, 0), jsi_rank_is_selected(&one, rank, 500, 77));
        differences += jsi_rank_is_selected(&one, rank, 500, 0) != jsi_rank_is_selected(&other, rank, 500, 0);
    }
    assert_in_range(differences, 120, 200); /* 160 on average */
}

static void ranks_that_start_apart_share_their_windows(void **unused) {
    (void)unused;
    for (dice chance = {3, 0}; chance.seed < 300; chance.seed++) {
        jsi_settings settings = {.seed = chance.seed, .interval_ns = (10 + below(&chance, 3000)) * JSI_MS};
        settings.window_ns = 1 + below(&chance, settings.interval_ns);
        jsi_window first = jsi_window_at(&settings, START_NS, START_NS);
        assert_true(first.open_ns == START_NS && first.close_ns == START_NS + settings.interval_ns);
        uint64_t now_ns = START_NS + 4 * settings.interval_ns + below(&chance, 1000 * JSI_S);
        jsi_window early = jsi_window_at(&settings, START_NS, now_ns);
        jsi_window late = jsi_window_at(&settings, START_NS + below(&chance, settings.interval_ns), now_ns);
        assert_memory_equal(&early, &late, sizeof early);
        assert_true(early.close_ns > now_ns && early.close_ns - early.open_ns == settings.window_ns);
        assert_int_equal(early.open_ns / settings.interval_ns, (early.close_ns - 1) / settings.interval_ns);
    }
}

static void windows_do_not_lock_onto_a_period(void **unused) {
    jsi_settings settings = {.seed = 1, .window_ns = 100 * JSI_MS, .interval_ns = JSI_S};
    int in_ninth[9] = {0};
    (void)unused;
    for (uint64_t second = 5; second < 905; second++) {
        uint64_t open_ns = jsi_window_at(&settings, 0, second * JSI_S).open_ns % JSI_S;
        in_ninth[open_ns / (100 * JSI_MS + 1)]++;
    }
    for (int ninth = 0; ninth < 9; ninth++) assert_in_range(in_ninth[ninth], 65, 135);
}

/* A rank that takes all that it is offered, every 100 ms. */
static void no_ten_seconds_cost_more_than_the_budget(void **unused) {
    enum { STEPS = 600, IN_TEN_SECONDS = 100 };
    (void)unused;
    for (dice chance = {4, 0}; chance.seed < 30; chance.seed++) {
        jsi_budget budget = jsi_budget_start(0.01);
        double spent_ns[STEPS], last_ten_ns = 0, cost_share = (double)(1 + below(&chance, 100)) / 100;
        for (uint64_t step = 0; step < STEPS; step++) {
            bool rests = step / 50 % 3 == 1, promoted = below(&chance, 2);
            double detail_ns =
                rests ? 0 : cost_share * (double)jsi_budget_window_ns(&budget, promoted, 100 * JSI_MS, cost_share);
            jsi_budget_update(&budget, (step + 1) * 100 * JSI_MS, detail_ns);
            spent_ns[step] = detail_ns + jsi_budget_timing_ns(&budget, 100e6);
            last_ten_ns += spent_ns[step] - (step >= IN_TEN_SECONDS ? spent_ns[step - IN_TEN_SECONDS] : 0);
            assert_true(last_ten_ns <= 100e6);
        }
        assert_true(last_ten_ns > 20e6);
    }
}

static void edges_that_share_two_places_still_differ(void **unused) {
    jsi_behaviour one = {0}, other = {0};
    (void)unused;
    jsi_behaviour_add(&one, 5, 1);
    jsi_behaviour_add(&other, 5 + 32 * 32, 1);
    assert_true(jsi_behaviour_distance(&one, &other) > JSI_ALIKE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_share_is_rounded_up_under_every_policy),
        cmocka_unit_test(stride_reaches_every_host_and_many_places_on_a_host),
        cmocka_unit_test(stride_takes_each_remainder_in_turn),
        cmocka_unit_test(rotation_gives_every_rank_the_same_turns),
        cmocka_unit_test(random_selection_follows_the_seed_alone),
        cmocka_unit_test(ranks_that_start_apart_share_their_windows),
        cmocka_unit_test(windows_do_not_lock_onto_a_period),
        cmocka_unit_test(edges_that_share_two_places_still_differ),
        cmocka_unit_test(no_ten_seconds_cost_more_than_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
