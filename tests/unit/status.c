/* The shapes of a hang, and what is not one. */
#include "reporting.h"

enum { RECEIVE = 1, BARRIER };

static const jsi_state stuck = {
    .time_ns = 30 * JSI_S, .site = BARRIER, .for_ns = 20 * JSI_S, .idle_ns = 20 * JSI_S, .world_collectives = 50};

static jsi_state receiving(int32_t peer) {
    jsi_state state = stuck;
    state.in_call = true;
    state.site = RECEIVE;
    state.awaited[state.awaited_count++] = (jsi_awaited){peer, 42};
    return state;
}

static jsi_state in_barrier(void) {
    jsi_state state = stuck;
    state.in_call = true;
    state.communicator = JSI_WORLD_COMMUNICATOR;
    state.world_collectives++;
    return state;
}

/* Of a communicator whose members are `first`, `second` and so on in equal steps. */
static jsi_state in_barrier_of(int32_t first, int32_t second, uint32_t member_count) {
    jsi_state state = stuck;
    state.in_call = true;
    state.communicator = 77 + (uint64_t)first;
    state.member_count = member_count;
    state.members[state.listed_count++] = first;
    state.members[state.listed_count++] = second;
    return state;
}

static jsi_state ended(jsi_state state, jsi_ending ending) {
    state.ending = ending;
    return state;
}

static void write_state(const char *folder, uint32_t number, uint32_t count, const jsi_state *state,
                        uint64_t origin_ns) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", number, count);
    rank.header.origin_unix_ns = origin_ns;
    jsi_hand_site(&rank, "MPI_Recv", JSI_CALL_RECEIVE, JSI_PATH_WHOLE);
    jsi_hand_site(&rank, "MPI_Barrier", JSI_CALL_BARRIER, JSI_PATH_WHOLE);
    jsi_write_state(&rank.summary, state);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_UNKNOWN, state->time_ns));
}

static json_t *status_in(const char *folder) {
    jsi_job *job = open_job(folder, NULL);
    return finish(job, REPORT(status, job));
}

/* A zeroed state is a rank without data. */
static json_t *status_of(const char *folder, const jsi_state *states, uint32_t count) {
    for (uint32_t number = 0; number < count; number++)
        if (states[number].time_ns) write_state(folder, number, count, &states[number], JSI_HAND_ORIGIN_NS);
    return status_in(folder);
}

#define STATUS_OF(folder, ...) status_of(*(folder), (jsi_state[]){__VA_ARGS__}, JSI_COUNT(((jsi_state[]){__VA_ARGS__})))

static void expect_hang(json_t *status, const char *suspects, const char *origins, const char *suspicion) {
    expect_json(status, "state", "\"hung\"");
    expect_json(status, "suspects", suspects);
    expect_json(status, "origins", origins);
    if (suspicion) assert_string_equal(text_at(status, "suspicion"), suspicion);
    json_decref(status);
}

static void expect_state(json_t *status, const char *state) {
    assert_string_equal(text_at(status, "state"), state);
    expect_json(status, "suspects", "[]");
    json_decref(status);
}

static void the_rank_missing_from_a_barrier_is_the_suspect(void **folder) {
    json_t *status = STATUS_OF(folder, in_barrier(), in_barrier(), receiving(0), in_barrier());
    expect_json(row_at(status, "per_rank", 2), "in_call", "\"MPI_Recv\"");
    expect_json(row_at(status, "per_rank", 2), "peer", "0");
    expect_json(row_at(status, "per_rank", 2), "tag", "42");
    expect_near(row_at(status, "per_rank", 2), "for_s", 20, 0);
    expect_json(row_at(status, "per_rank", 0), "peer", "null");
    expect_json(row_at(status, "groups", 1), "ranks", "[0,1,3]");
    expect_near(status, "hung_since_s", 10, 0);
    expect_hang(status, "[2]", "[2]", "missing_from_collective");
}

static void a_hang_still_shows_after_the_job_is_signalled(void **folder) {
    expect_hang(STATUS_OF(folder, ended(in_barrier(), JSI_ENDED_SIGNALLED), ended(stuck, JSI_ENDED_SIGNALLED)), "[1]",
                "[1]", NULL);
}

static void the_origin_is_the_missing_rank_that_the_other_missing_ones_wait_for(void **folder) {
    expect_hang(STATUS_OF(folder, in_barrier(), receiving(2), stuck, receiving(2)), "[1,2,3]", "[2]", NULL);
}

static void a_rank_that_has_left_the_collective_is_not_missing(void **folder) {
    jsi_state ahead = receiving(0);
    ahead.world_collectives++;
    expect_hang(STATUS_OF(folder, in_barrier(), ahead, stuck), "[2]", "[2]", NULL);
}

static void only_members_can_be_missing(void **folder) {
    jsi_state even = in_barrier_of(0, 2, 3);
    expect_hang(STATUS_OF(folder, even, stuck, even, receiving(0), stuck), "[4]", "[4]", NULL);
}

static void a_chain_ends_at_a_rank_asleep_outside_mpi(void **folder) {
    expect_hang(STATUS_OF(folder, receiving(1), receiving(2), stuck, stuck), "[2]", "[2]", "end_of_chain");
}

static void a_cycle_is_named_without_those_who_wait_on_it(void **folder) {
    expect_hang(STATUS_OF(folder, receiving(1), receiving(2), receiving(3), receiving(1)), "[1,2,3]", "[1,2,3]",
                "cycle");
}

static void a_wildcard_waits_for_whoever_is_outside_mpi(void **folder) {
    expect_hang(STATUS_OF(folder, receiving(JSI_ANY_PEER), receiving(0), stuck), "[2]", "[2]", NULL);
}

static void a_rank_that_finished_early_is_the_suspect(void **folder) {
    jsi_state done = {.time_ns = 10 * JSI_S, .ending = JSI_ENDED_FINALIZED};
    expect_hang(STATUS_OF(folder, receiving(1), done), "[1]", "[1]", NULL);
}

static void a_rank_that_died_while_computing_is_the_suspect(void **folder) {
    jsi_state dead = {.time_ns = 10 * JSI_S, .world_collectives = 50};
    json_t *status = STATUS_OF(folder, in_barrier(), dead);
    expect_json(row_at(status, "per_rank", 1), "activity", "\"gone\"");
    expect_hang(status, "[1]", "[1]", NULL);
}

static void a_rank_without_data_is_a_suspect_with_a_warning(void **folder) {
    json_t *status = STATUS_OF(folder, in_barrier(), {0});
    assert_true(warns_of(status, "may be computing"));
    expect_json(row_at(status, "per_rank", 1), "ended", "\"missing\"");
    expect_hang(status, "[1]", "[1]", NULL);
}

static void a_communicator_that_claims_millions_is_harmless(void **folder) {
    jsi_state liar = in_barrier_of(0, 1, JSI_MAX_RANKS);
    write_state(*folder, 0, JSI_MAX_RANKS, &liar, JSI_HAND_ORIGIN_NS);
    json_t *status = status_in(*folder);
    assert_in_range(row_count(status, "suspects"), 1, 10000);
    json_decref(status);
}

static void a_chain_through_thousands_of_ranks_is_followed(void **folder) {
    const uint32_t count = 3000;
    for (uint32_t number = 0; number < count; number++) {
        jsi_state state = number ? receiving((int32_t)number - 1) : stuck;
        write_state(*folder, number, count, &state, JSI_HAND_ORIGIN_NS);
    }
    expect_hang(status_in(*folder), "[0]", "[0]", NULL);
}

static void a_long_computation_is_no_hang(void **folder) {
    jsi_state computing = stuck;
    computing.idle_ns = 0;
    expect_state(STATUS_OF(folder, in_barrier(), computing), "cut_short");
}

static void nine_seconds_of_stillness_are_no_hang(void **folder) {
    jsi_state recent = receiving(0);
    recent.for_ns = 9 * JSI_S;
    expect_state(STATUS_OF(folder, in_barrier(), recent), "cut_short");
}

static void fresh_data_mean_that_the_job_runs(void **folder) {
    write_state(*folder, 0, 1, &(jsi_state){.time_ns = JSI_S}, JSI_HAND_ORIGIN_NS);
    jsi_job *job = open_job(*folder, NULL);
    job->opened_unix_ns = JSI_HAND_ORIGIN_NS + 2 * JSI_S;
    expect_state(finish(job, BRIEF_REPORT(status, job)), "running");
}

static void ranks_that_all_ended_in_order_have_finished(void **folder) {
    expect_state(STATUS_OF(folder, ended(stuck, JSI_ENDED_FINALIZED), ended(stuck, JSI_ENDED_EXITED)), "finished");
}

static void the_first_rank_to_fail_is_named(void **folder) {
    jsi_state aborted = {.time_ns = 3 * JSI_S, .ending = JSI_ENDED_ABORTED, .ending_code = 9};
    jsi_state killed = {.time_ns = 4 * JSI_S, .ending = JSI_ENDED_SIGNALLED, .ending_code = 15};
    json_t *status = STATUS_OF(folder, killed, aborted);
    expect_json(json_object_get(status, "first_failure"), "rank", "1");
    expect_json(json_object_get(status, "first_failure"), "code", "9");
    expect_state(status, "cut_short");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_rank_missing_from_a_barrier_is_the_suspect),
        IN_FOLDER(a_hang_still_shows_after_the_job_is_signalled),
        IN_FOLDER(the_origin_is_the_missing_rank_that_the_other_missing_ones_wait_for),
        IN_FOLDER(a_rank_that_has_left_the_collective_is_not_missing),
        IN_FOLDER(only_members_can_be_missing),
        IN_FOLDER(a_chain_ends_at_a_rank_asleep_outside_mpi),
        IN_FOLDER(a_cycle_is_named_without_those_who_wait_on_it),
        IN_FOLDER(a_wildcard_waits_for_whoever_is_outside_mpi),
        IN_FOLDER(a_rank_that_finished_early_is_the_suspect),
        IN_FOLDER(a_rank_that_died_while_computing_is_the_suspect),
        IN_FOLDER(a_rank_without_data_is_a_suspect_with_a_warning),
        IN_FOLDER(a_communicator_that_claims_millions_is_harmless),
        IN_FOLDER(a_chain_through_thousands_of_ranks_is_followed),
        IN_FOLDER(a_long_computation_is_no_hang),
        IN_FOLDER(nine_seconds_of_stillness_are_no_hang),
        IN_FOLDER(fresh_data_mean_that_the_job_runs),
        IN_FOLDER(ranks_that_all_ended_in_order_have_finished),
        IN_FOLDER(the_first_rank_to_fail_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
