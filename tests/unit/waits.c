/* Waits, efficiency and the timeline, on traces small enough to work out on paper. Times are in milliseconds. */
#include "format/event_writer.h"

#include "aggregate/timeline/timeline.h"
#include "reporting.h"

enum { SEND = 1, RECV, WAITALL, BARRIER, BCAST, REDUCE, FINALIZE, SITES };
enum { MAX_CALL_MESSAGES = 2 };

typedef struct {
    uint32_t site, begin_ms, end_ms;
    jsi_message messages[MAX_CALL_MESSAGES]; /* those with a number */
} call;

#define TO(peer, number)                                                                                               \
    { JSI_SENT, peer, 0, number, JSI_WORLD_COMMUNICATOR, 8 }
#define FROM(peer, number)                                                                                             \
    { JSI_RECEIVED, peer, 0, number, JSI_WORLD_COMMUNICATOR, 8 }
#define JOINS(root, number)                                                                                            \
    { JSI_JOINED, root, 0, number, JSI_WORLD_COMMUNICATOR, 8 }

typedef struct {
    const char *folder, *host;
    uint32_t ranks, end_ms;
    uint32_t traced_ms; /* from the start */
} run;

static void write_rank(run job, uint32_t number, const call *calls, size_t count, const jsi_sample *samples,
                       size_t sample_count) {
    static const char *const names[SITES] = {NULL,          "MPI_Send",  "MPI_Recv",   "MPI_Waitall",
                                             "MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Finalize"};
    static const jsi_call_kind kinds[SITES] = {JSI_CALL_OTHER,      JSI_CALL_SEND,    JSI_CALL_RECEIVE,
                                               JSI_CALL_WAIT,       JSI_CALL_BARRIER, JSI_CALL_ONE_TO_ALL,
                                               JSI_CALL_ALL_TO_ONE, JSI_CALL_FINALIZE};
    jsi_hand_rank rank;
    jsi_hand_open(&rank, job.folder, job.host, number, job.ranks);
    for (size_t site = SEND; site < SITES; site++) jsi_hand_site(&rank, names[site], kinds[site], JSI_PATH_WHOLE);
    jsi_events batch = {0};
    jsi_edge_sum edges[SITES] = {{0}};
    for (uint32_t site = 0; site < SITES; site++) edges[site] = (jsi_edge_sum){.site = site};
    for (const call *next = calls; next < calls + count; next++) {
        jsi_edge_sum *edge = &edges[next->site];
        double time_ns = (double)((next->end_ms - next->begin_ms) * JSI_MS);
        edge->least_call_ns = edge->count++ ? fmin(edge->least_call_ns, time_ns) : time_ns;
        edge->call_ns += time_ns;
        if (next->end_ms > job.traced_ms) continue;
        jsi_event event = {next->begin_ms * JSI_MS, next->end_ms * JSI_MS, next->site,
                           .first_message = (uint32_t)batch.messages.count};
        for (; event.message_count < MAX_CALL_MESSAGES && next->messages[event.message_count].number;
             event.message_count++)
            JSI_PUSH(batch.messages, next->messages[event.message_count]);
        JSI_PUSH(batch.events, event);
    }
    size_t used = 0;
    for (size_t site = SEND; site < SITES; site++)
        if (edges[site].count) edges[used++] = edges[site];
    write_epoch(&rank, 0, job.end_ms * JSI_MS, edges, used);
    uint64_t traced_ns = job.traced_ms * JSI_MS;
    if (traced_ns) jsi_write_window(&rank.detail, &(jsi_window_record){0, traced_ns, traced_ns, .chance = 1});
    for (size_t i = 0; i < sample_count; i++)
        jsi_write_sample(&rank.detail, &samples[i], i ? samples[i - 1].time_ns : 0);
    if (batch.events.count) jsi_write_events(&rank.detail, &batch, number);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, job.end_ms * JSI_MS));
    free(batch.events.items);
    free(batch.messages.items);
}

#define WRITE_RANK(job, number, ...)                                                                                   \
    do {                                                                                                               \
        const call calls[] = {__VA_ARGS__};                                                                            \
        write_rank(job, number, calls, JSI_COUNT(calls), NULL, 0);                                                     \
    } while (0)

static json_t *report_of(const char *folder, json_t *(*analyse)(jsi_job *, jsi_error *)) {
    jsi_job *job = open_job(folder, NULL);
    json_t *result = analyse(job, NULL);
    assert_non_null(result);
    return finish(job, result);
}

static json_t *whole_waits(jsi_job *job, jsi_error *error) {
    return fields_of(&jsi_waits_command, (jsi_query){&job, 1, .extent = JSI_WHOLE}, error);
}

static void expect_wait(const json_t *result, size_t position, const char *pattern, int rank, int late_rank,
                        double ms) {
    const json_t *wait = row_at(result, "waits", position);
    assert_string_equal(text_at(wait, "pattern"), pattern);
    expect_near(wait, "rank", rank, 0);
    expect_near(wait, "caused_by", late_rank, 0);
    expect_near(wait, "time_s", ms / 1000, 1e-4);
}

/* Rank 0 computes for 30, rank 1 for 40 once it has the message, and rank 2 for 10 at the end. */
static void write_chain(const char *folder) {
    run job = {folder, "node", 3, 100, 100};
    WRITE_RANK(job, 0, {SEND, 30, 31, {TO(1, 1)}}, {FINALIZE, 31, 100, {{0}}});
    WRITE_RANK(job, 1, {RECV, 5, 40, {FROM(0, 1)}}, {SEND, 80, 81, {TO(2, 1)}}, {FINALIZE, 81, 100, {{0}}});
    WRITE_RANK(job, 2, {RECV, 0, 90, {FROM(1, 1)}}, {FINALIZE, 100, 100, {{0}}});
}

static void the_critical_path_follows_a_chain_of_late_senders(void **folder) {
    write_chain(*folder);
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_sender", 2, 1, 80);
    expect_wait(result, 1, "late_sender", 1, 0, 25);
    const double ranks[] = {1, 0, 2}, times_s[] = {0.05, 0.03, 0.02};
    for (size_t i = 0; i < JSI_COUNT(ranks); i++) {
        expect_near(row_at(result, "critical_ranks", i), "rank", ranks[i], 0);
        expect_near(row_at(result, "critical_ranks", i), "time_s", times_s[i], 1e-6);
    }
    json_decref(result);
}

static json_t *efficiency(jsi_job *job, jsi_error *error) {
    return fields_of(&jsi_efficiency_command, (jsi_query){&job, .job_count = 1}, error);
}

static void efficiency_splits_the_chain_into_its_factors(void **folder) {
    write_chain(*folder);
    json_t *result = report_of(*folder, efficiency);
    expect_near(result, "load_balance", (30 + 45 + 10) / 3.0 / 45, 1e-3);
    expect_near(result, "serialisation", 45.0 / 80, 1e-3);
    expect_near(result, "transfer", 0.8, 1e-3);
    expect_near(result, "parallel", 0.85 / 3, 1e-3);
    json_decref(result);
}

static void a_call_with_several_requests_waits_once_for_the_last(void **folder) {
    run job = {*folder, "node", 3, 100, 100};
    WRITE_RANK(job, 0, {WAITALL, 10, 71, {FROM(1, 1), FROM(2, 1)}});
    WRITE_RANK(job, 1, {SEND, 40, 41, {TO(0, 1)}});
    WRITE_RANK(job, 2, {SEND, 70, 71, {TO(0, 1)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_sender", 0, 2, 60);
    assert_int_equal(row_count(result, "waits"), 1);
    json_decref(result);
}

static void a_receiver_is_late_only_while_the_send_lasts(void **folder) {
    run job = {*folder, "node", 2, 100, 100};
    WRITE_RANK(job, 0, {SEND, 10, 11, {TO(1, 1)}}, {SEND, 20, 52, {TO(1, 2)}}, {SEND, 60, 61, {TO(1, 3)}});
    WRITE_RANK(job, 1, {RECV, 40, 41, {FROM(0, 1)}}, {RECV, 50, 52, {FROM(0, 2)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_receiver", 0, 1, 30);
    assert_int_equal(row_count(result, "waits"), 1);
    expect_near(json_object_get(result, "matching"), "unmatched_sends", 1, 0);
    assert_true(warns_of(result, "an end missing"));
    json_decref(result);
}

/* In each of two rounds of 100, all workers wait from the start, and the manager sends to worker w at 2w. Its samples
 * fall where 30, 10, 20 and 5 still wait, and those for 10 and 5 are in MPI. */
static void a_managers_sample_counts_for_each_send_that_is_waited_for(void **folder) {
    enum { WORKERS = 30, IN_MPI = JSI_SAMPLE_MAIN | JSI_SAMPLE_IN_MPI };
    run job = {*folder, "node", WORKERS + 1, 200, 200};
    call sends[2 * WORKERS];
    for (int32_t worker = 1; worker <= WORKERS; worker++) {
        uint32_t at_ms = 2 * (uint32_t)worker;
        sends[worker - 1] = (call){SEND, at_ms, at_ms + 1, {TO(worker, 1)}};
        sends[WORKERS + worker - 1] = (call){SEND, 100 + at_ms, 101 + at_ms, {TO(worker, 2)}};
        WRITE_RANK(job, (uint32_t)worker, {RECV, 0, at_ms + 1, {FROM(0, 1)}}, {RECV, 100, 101 + at_ms, {FROM(0, 2)}});
    }
    const jsi_sample samples[] = {{1 * JSI_MS, JSI_MS, .flags = JSI_SAMPLE_MAIN},
                                  {41 * JSI_MS, JSI_MS, .flags = IN_MPI},
                                  {121 * JSI_MS, JSI_MS, .flags = JSI_SAMPLE_MAIN},
                                  {151 * JSI_MS, JSI_MS, .flags = IN_MPI}};
    write_rank(job, 0, sends, JSI_COUNT(sends), samples, JSI_COUNT(samples));
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_sender", WORKERS, 0, 120);
    expect_near(json_object_get(row_at(result, "waits", 0), "late_code"), "in_mpi_share", 15.0 / 65, 1e-3);
    json_decref(result);
}

static void rooted_collectives_wait_only_for_those_they_depend_on(void **folder) {
    run job = {*folder, "node", 3, 100, 100};
    WRITE_RANK(job, 0, {BCAST, 20, 21, {JOINS(0, 1)}}, {REDUCE, 30, 91, {JOINS(0, 2)}});
    WRITE_RANK(job, 1, {BCAST, 5, 21, {JOINS(0, 1)}}, {REDUCE, 25, 91, {JOINS(0, 2)}});
    WRITE_RANK(job, 2, {BCAST, 50, 51, {JOINS(0, 1)}}, {REDUCE, 90, 91, {JOINS(0, 2)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "early_reduce", 0, 2, 60);
    expect_wait(result, 1, "late_broadcast", 1, 0, 15);
    assert_int_equal(row_count(result, "waits"), 2);
    json_decref(result);
}

/* Twice round the ranks, each comes 2 ms after all others. That is more pairs than are held in memory. */
static void waits_add_up_exactly_where_every_rank_waits_for_every_other(void **folder) {
    enum { RANKS = 300, BARRIERS = 2 * RANKS, STEP_MS = 5, LISTED = 10000 };
    static call calls[BARRIERS];
    run job = {*folder, "node", RANKS, BARRIERS * STEP_MS, BARRIERS * STEP_MS};
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        for (uint32_t i = 0; i < BARRIERS; i++)
            calls[i] = (call){BARRIER, i * STEP_MS + (i % RANKS == rank ? 3 : 1), i * STEP_MS + 4, {JOINS(-1, i + 1)}};
        write_rank(job, rank, calls, BARRIERS, NULL, 0);
    }
    json_t *result = report_of(*folder, whole_waits);
    expect_near(result, "unlisted_waits", RANKS * (RANKS - 1) - LISTED, 0);
    expect_near(row_at(result, "waits", 0), "time_s", 0.004, 1e-9);
    expect_near(row_at(result, "waits", LISTED - 1), "time_s", 0.004, 1e-9);
    assert_int_equal(row_count(result, "culprits"), RANKS);
    for (size_t i = 0; i < RANKS; i++) expect_near(row_at(result, "culprits", i), "time_s", (RANKS - 1) * 0.004, 1e-9);
    assert_non_null(row_with(result, "culprits", "waiting_ranks", "0-6,8-299"));
    json_decref(result);
}

static void scattered_waiting_ranks_are_counted_where_they_are_too_many_to_show(void **folder) {
    run job = {*folder, "node", 100, 10, 10};
    for (uint32_t rank = 0; rank < job.ranks; rank++)
        WRITE_RANK(job, rank, {BARRIER, rank % 2 ? 5 : 1, 6, {JOINS(-1, 1)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_json(row_at(result, "sites", 0), "waiting_ranks",
                "\"0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,34,36,38,40,... (50 in all)\"");
    json_decref(result);
}

static void summaries_name_the_rank_that_is_always_last_at_a_barrier(void **folder) {
    run job = {*folder, "node", 3, 100, 0};
    WRITE_RANK(job, 0, {BARRIER, 10, 41, {{0}}}, {BARRIER, 50, 81, {{0}}});
    WRITE_RANK(job, 1, {BARRIER, 40, 41, {{0}}}, {BARRIER, 80, 81, {{0}}});
    WRITE_RANK(job, 2, {BARRIER, 30, 41, {{0}}}, {BARRIER, 70, 81, {{0}}});
    json_t *result = report_of(*folder, whole_waits), *factors = report_of(*folder, efficiency);
    expect_wait(result, 0, "wait_at_barrier", 0, 1, 60);
    expect_wait(result, 1, "wait_at_barrier", 2, 1, 20);
    expect_json(row_at(result, "waits", 0), "basis", "\"estimated\"");
    expect_json(factors, "serialisation", "null");
    assert_non_null(
        strstr(json_string_value(row_at(factors, "advice", row_count(factors, "advice") - 1)), "--critical-path"));
    json_decref(result);
    json_decref(factors);
}

static void a_window_stands_for_the_calls_outside_it(void **folder) {
    run job = {*folder, "node", 2, 90, 30};
    WRITE_RANK(job, 0, {RECV, 0, 25, {FROM(1, 1)}}, {RECV, 30, 55, {FROM(1, 2)}}, {RECV, 60, 85, {FROM(1, 3)}});
    WRITE_RANK(job, 1, {SEND, 20, 21, {TO(0, 1)}}, {SEND, 50, 51, {TO(0, 2)}}, {SEND, 80, 81, {TO(0, 3)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_sender", 0, 1, 60);
    expect_near(row_at(result, "waits", 0), "traced_s", 0.02, 1e-6);
    json_decref(result);
}

static void check_order(const jsi_entry *entry, void *under_way) {
    static uint64_t sent_ns, track_ns[2];
    if (entry->item.kind == JSI_ITEM_SEND) sent_ns = entry->time_ns, ++*(int *)under_way;
    if (entry->item.kind == JSI_ITEM_RECEIVE) assert_true(--*(int *)under_way == 0 && entry->time_ns >= sent_ns);
    if (entry->track->kind != JSI_TRACK_CALLS) return;
    assert_true(entry->time_ns >= track_ns[entry->track->rank]);
    track_ns[entry->track->rank] = entry->time_ns;
}

/* No one shift suits both messages, and moving the first receive makes the second still earlier. */
static void no_receive_comes_before_its_send_where_clocks_drift(void **folder) {
    WRITE_RANK(((run){*folder, "fast", 2, 100, 100}), 0, {SEND, 20, 21, {TO(1, 1)}}, {RECV, 21, 22, {FROM(1, 1)}});
    WRITE_RANK(((run){*folder, "slow", 2, 100, 100}), 1, {RECV, 5, 10, {FROM(0, 1)}}, {SEND, 30, 31, {TO(0, 1)}});
    jsi_job *job = open_job(*folder, NULL);
    jsi_timeline timeline;
    int under_way = 0;
    assert_true(jsi_read_timeline(job, &timeline, check_order, &under_way, NULL));
    assert_int_equal(timeline.call_count, 4);
    jsi_close_timeline(&timeline);
    jsi_job_close(job);
}

static void a_host_whose_clock_is_behind_is_moved(void **folder) {
    WRITE_RANK(((run){*folder, "right", 2, 100, 100}), 0, {SEND, 30, 31, {TO(1, 1)}}, {RECV, 31, 60, {FROM(1, 1)}});
    WRITE_RANK(((run){*folder, "behind", 2, 100, 100}), 1, {RECV, 15, 20, {FROM(0, 1)}}, {SEND, 50, 51, {TO(0, 1)}});
    json_t *result = report_of(*folder, whole_waits);
    expect_wait(result, 0, "late_sender", 0, 1, 29);
    expect_wait(result, 1, "late_sender", 1, 0, 5);
    expect_near(json_object_get(result, "matching"), "early_receives", 0, 0);
    json_decref(result);
}

static void many_hosts_wait_for_the_slow_one_and_partners_match_their_messages(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(216, 10);
    job.ranks_per_host = 12;
    job.traces_calls = true;
    job.faults[job.fault_count++] = (jsi_fault){JSI_PLANT_SLOW_CORE, 60, 71, 2, 8, .strength = 0.5};
    jsi_synthetic_truth truth;
    write_job(&job, *folder, &truth);
    json_t *result = report_of(*folder, whole_waits);
    const json_t *matching = json_object_get(result, "matching");
    expect_json(row_at(result, "culprit_hosts", 0), "host", "\"node5\"");
    expect_near(row_at(result, "culprit_hosts", 0), "time_s", 204 * truth.lost_s, 0.2 * 204 * truth.lost_s);
    expect_near(matching, "early_receives", 0, 0);
    /* Only the edges of windows leave an end alone. */
    assert_true(number_at(matching, "unmatched_sends") < 0.05 * number_at(matching, "messages"));
    json_decref(result);
}

static void expect_sorted(jsi_sorter *sorter, uint64_t rows) {
    enum { STRIDE = 7919 };
    for (uint64_t i = 0; i < rows; i++) jsi_sorter_put(sorter, i % 2, &(jsi_order){i * STRIDE % rows, 0});
    uint64_t read = 0;
    for (const jsi_order *row; (row = jsi_sorter_next(sorter)); read++) assert_int_equal(row->major, read);
    assert_int_equal(read, rows);
    assert_true(jsi_sorter_close(sorter, NULL));
}

static const jsi_workers two_threads = {.threads = 2, .processes = 1};

static void the_sorter_orders_more_rows_than_it_holds(void **state) {
    (void)state;
    expect_sorted(jsi_sorter_new(&two_threads, sizeof(jsi_order), ""), 700001);
}

/* There are 24 runs, and memory for pieces of 4, so some rows are joined twice. */
static void the_sorter_orders_more_runs_than_it_can_merge_at_once(void **state) {
    (void)state;
    jsi_sorter *sorter = jsi_sorter_new(&two_threads, sizeof(jsi_order), "");
    jsi_sorter_limit(sorter, 1 << 13);
    expect_sorted(sorter, 12501);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_critical_path_follows_a_chain_of_late_senders),
        IN_FOLDER(efficiency_splits_the_chain_into_its_factors),
        IN_FOLDER(a_call_with_several_requests_waits_once_for_the_last),
        IN_FOLDER(a_receiver_is_late_only_while_the_send_lasts),
        IN_FOLDER(a_managers_sample_counts_for_each_send_that_is_waited_for),
        IN_FOLDER(rooted_collectives_wait_only_for_those_they_depend_on),
        IN_FOLDER(waits_add_up_exactly_where_every_rank_waits_for_every_other),
        IN_FOLDER(scattered_waiting_ranks_are_counted_where_they_are_too_many_to_show),
        IN_FOLDER(summaries_name_the_rank_that_is_always_last_at_a_barrier),
        IN_FOLDER(a_window_stands_for_the_calls_outside_it),
        IN_FOLDER(no_receive_comes_before_its_send_where_clocks_drift),
        IN_FOLDER(a_host_whose_clock_is_behind_is_moved),
        IN_FOLDER(many_hosts_wait_for_the_slow_one_and_partners_match_their_messages),
        cmocka_unit_test(the_sorter_orders_more_rows_than_it_holds),
        cmocka_unit_test(the_sorter_orders_more_runs_than_it_can_merge_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
