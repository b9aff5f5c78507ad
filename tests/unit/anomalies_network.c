/* The diagnosis, on scripted jobs: calls that take longer. */
#include "scripting.h"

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

/* For a while rank 1 runs a longer loop, at that loop's baseline speed. */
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

/* From 3 to 6 s the manager naps for 33 ms between polls, where it usually does for 0.2 ms. */
static hand_pass manager_oversleeps(uint32_t rank, double now_s, uint64_t number) {
    (void)number;
    bool late = now_s > 3 && now_s < 6;
    if (rank > 0) return (hand_pass){0.05, late ? 0.05 : 0.001, .site = LOOP};
    return (hand_pass){0.001, 0.099, 0.099, .site = OTHER_LOOP, .polling_s = 0.099, .sleeps = late ? 3 : 500};
}

static void waiting_for_a_rank_that_naps_between_polls_is_no_slow_network(void **state) {
    write_script(*state, 4, 10, manager_oversleeps, 0);
    assert_never_finds(*state, "network");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(larger_messages_are_no_slow_network),
        TEST(longer_calls_are_no_slow_network_while_a_rank_never_waits),
        TEST(ranks_that_lose_their_cores_in_turn_are_no_slow_network),
        TEST(work_beside_slow_messages_is_not_placed_in_a_call),
        TEST(waiting_for_a_rank_that_naps_between_polls_is_no_slow_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
