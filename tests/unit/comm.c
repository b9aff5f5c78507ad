/* Traffic, and the verdicts on call sites. */
#include "reporting.h"

static json_t *comm_in(const char *folder) {
    jsi_job *job = open_job(folder, NULL);
    return finish(job, REPORT(comm, job));
}

/* 125 ranks in a grid of 5 x 5 x 5, where each has six different neighbours. */
static void pairs_sizes_and_the_matrix_hold_every_message(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(125, 1);
    job.message_bytes = 3000;
    jsi_synthetic_truth truth;
    write_job(&job, *folder, &truth);
    json_t *result = comm_in(*folder);
    double steps = (double)truth.steps, in_matrix = 0;
    assert_int_equal(row_count(result, "pairs"), 750);
    expect_near(row_at(result, "pairs", 749), "bytes", 3000 * steps, 0);
    expect_json(row_at(result, "sizes", 0), "least_bytes", "2048");
    expect_json(row_at(result, "sizes", 0), "most_bytes", "4095");
    expect_near(row_at(result, "sizes", 0), "messages", 750 * steps, 0);
    expect_json(result, "matrix_band", "2");
    for (size_t i = 0; i < row_count(result, "matrix"); i++)
        in_matrix += number_at(row_at(result, "matrix", i), "messages");
    assert_true(in_matrix == 750 * steps);
    expect_json(row_with(result, "sites", "call", "MPI_Isend"), "function", "\"synthetic_post_sends\"");
    expect_json(row_with(result, "sites", "call", "MPI_Init"), "time_s", "null");
    json_decref(result);
}

/* One rank that makes these calls in one second. */
static json_t *comm_of(const char *folder, jsi_call_kind kind, uint64_t count, uint64_t bytes_each, double call_ns,
                       double least_ns) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", 0, 1);
    jsi_edge_sum edge = jsi_hand_edge(0, jsi_hand_site(&rank, "MPI_X", kind, JSI_PATH_WHOLE), count, 0, call_ns);
    edge.bytes = count * bytes_each;
    edge.least_call_ns = least_ns;
    write_epoch(&rank, 0, JSI_S, &edge, 1);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, JSI_S));
    return comm_in(folder);
}

static void expect_verdict(json_t *result, const char *flags, const char *advice) {
    expect_json(row_at(result, "sites", 0), "flags", flags);
    assert_int_equal(row_count(result, "advice"), advice != NULL);
    if (advice) assert_non_null(strstr(text_at(row_at(result, "advice", 0), "text"), advice));
    json_decref(result);
}

static void many_tiny_messages_are_called_that(void **folder) {
    expect_verdict(comm_of(*folder, JSI_CALL_SEND, 50000, 8, 1000, 1000), "[\"high_rate\"]", "many tiny messages");
}

static void time_above_the_quickest_call_is_waiting(void **folder) {
    json_t *result = comm_of(*folder, JSI_CALL_RECEIVE, 100, 0, 3e6, 0.3e6);
    expect_near(row_at(result, "sites", 0), "wait_s", 0.27, 0.003);
    expect_verdict(result, "[\"long_waits\",\"high_share\"]", "waiting");
}

static void a_cheap_site_gets_no_verdict(void **folder) {
    expect_verdict(comm_of(*folder, JSI_CALL_SEND, 100, 8, 1000, 500), "[]", NULL);
}

static void one_sided_volume_is_shown(void **folder) {
    json_t *result = comm_of(*folder, JSI_CALL_GET, 10, 1000000, 1e6, 1e6);
    expect_json(row_with(result, "volumes", "kind", "one_sided_get"), "bytes", "10000000");
    expect_verdict(result, "[\"high_volume\"]", NULL);
}

static void small_file_writes_get_advice(void **folder) {
    json_t *result = comm_of(*folder, JSI_CALL_FILE_WRITE, 500, 100, 1e5, 1e5);
    expect_json(row_with(result, "volumes", "kind", "file_write"), "bytes", "50000");
    expect_verdict(result, "[]", "fewer and larger");
}

/* Two ranks make 2,000 calls of 8 bytes in a second. Each takes `call_ns` on the late rank, and 400 us on the other. */
static void write_late_rank(const char *folder, const char *name, jsi_call_kind kind, double call_ns) {
    for (uint32_t number = 0; number < 2; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, folder, "a", number, 2);
        jsi_edge_sum edge =
            jsi_hand_edge(0, jsi_hand_site(&rank, name, kind, JSI_PATH_WHOLE), 2000, 0, number ? call_ns : 4e5);
        edge.bytes = 16000;
        edge.least_call_ns = number ? call_ns : 4e5;
        write_epoch(&rank, 0, JSI_S, &edge, 1);
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, JSI_S));
    }
}

static void waiting_for_a_late_rank_is_not_blamed_on_small_collectives(void **folder) {
    write_late_rank(*folder, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, 1000);
    json_t *result = comm_in(*folder);
    expect_near(row_at(result, "sites", 0), "wait_s", 2000 * 399e-6, 0.008);
    expect_verdict(result, "[\"long_waits\",\"high_share\"]", "about 40% of the time is waiting");
}

static void small_collectives_that_are_slow_on_every_rank_should_be_combined(void **folder) {
    write_late_rank(*folder, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, 3e5);
    expect_verdict(comm_in(*folder), "[\"high_share\"]", "take 60% of the time at their quickest. Combine them");
}

static void waiting_for_a_late_rank_is_not_blamed_on_tiny_messages(void **folder) {
    write_late_rank(*folder, "MPI_Sendrecv", JSI_CALL_EXCHANGE, 1000);
    expect_verdict(comm_in(*folder), "[\"high_share\"]", NULL);
}

static void waiting_for_a_late_rank_is_not_blamed_on_small_file_writes(void **folder) {
    write_late_rank(*folder, "MPI_File_write_all", JSI_CALL_FILE_WRITE, 1000);
    expect_verdict(comm_in(*folder), "[\"long_waits\",\"high_share\"]", NULL);
}

/* Rank 0 takes 400 us for each megabyte, and rank 1, on another communicator, 1 us for 8 bytes. */
static void a_rank_with_less_data_is_not_taken_for_the_late_one(void **folder) {
    for (uint32_t number = 0; number < 2; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, *folder, "a", number, 2);
        uint32_t site = jsi_hand_site(&rank, "MPI_Allreduce", JSI_CALL_ALL_TO_ALL, JSI_PATH_WHOLE);
        jsi_edge_sum edge = jsi_hand_edge(0, site, 2000, 0, number ? 1e3 : 4e5);
        edge.bytes = number ? 16000 : 2000000000;
        edge.least_call_ns = number ? 1e3 : 4e5;
        write_epoch(&rank, 0, JSI_S, &edge, 1);
        assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, JSI_S));
    }
    expect_verdict(comm_in(*folder), "[\"high_share\",\"high_volume\"]", "send less");
}

static void a_flood_of_tiny_collectives_is_neither_waiting_nor_too_many_bytes(void **folder) {
    expect_verdict(comm_of(*folder, JSI_CALL_ALL_TO_ONE, 2000000, 8, 400, 100),
                   "[\"long_waits\",\"high_share\",\"high_volume\",\"high_rate\"]", "Combine them");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(pairs_sizes_and_the_matrix_hold_every_message),
        IN_FOLDER(many_tiny_messages_are_called_that),
        IN_FOLDER(time_above_the_quickest_call_is_waiting),
        IN_FOLDER(a_cheap_site_gets_no_verdict),
        IN_FOLDER(one_sided_volume_is_shown),
        IN_FOLDER(small_file_writes_get_advice),
        IN_FOLDER(waiting_for_a_late_rank_is_not_blamed_on_small_collectives),
        IN_FOLDER(small_collectives_that_are_slow_on_every_rank_should_be_combined),
        IN_FOLDER(waiting_for_a_late_rank_is_not_blamed_on_tiny_messages),
        IN_FOLDER(waiting_for_a_late_rank_is_not_blamed_on_small_file_writes),
        IN_FOLDER(a_rank_with_less_data_is_not_taken_for_the_late_one),
        IN_FOLDER(a_flood_of_tiny_collectives_is_neither_waiting_nor_too_many_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
