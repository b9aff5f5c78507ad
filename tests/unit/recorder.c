/* The whole recorder, with threads that make calls as wrappers do and no MPI. tests/races runs it under
 * ThreadSanitizer. */
#include "sampler/recorder.h"
#include "reporting.h"
#include "sampler/calls/crowd.h"
#include "sampler/calls/peers.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, GENERATIONS = 8, ROUNDS = 4000, POLLS = 5, BYTES = 24 };
enum { CROWD = 80, CROWD_ROUNDS = 200 }; /* more threads than their table holds */
enum { SEND, TEST };

static const jsi_function functions[] = {{"MPI_Send", JSI_CALL_SEND, 0, JSI_AWAITS_NOTHING},
                                         {"MPI_Test", JSI_CALL_POLL, 0, JSI_AWAITS_NOTHING}};

static void describe_nothing(const jsi_thread *thread, jsi_awaits awaits, jsi_state *state) {
    (void)thread, (void)awaits, (void)state;
}

static void do_nothing(void) {}

static void call_in_crowd(unsigned function, uintptr_t frame) {
    if (!jsi_crowd_enter(frame)) return;
    jsi_crowd_returned();
    jsi_crowd_leave(function, function == SEND ? BYTES : 0);
}

__attribute__((noinline)) static void make_call(unsigned function, bool fails) {
    jsi_call call;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (!jsi_enter(&call, function, function == TEST, (uintptr_t)__builtin_return_address(0), frame))
        return call_in_crowd(function, frame);
    jsi_returned(&call);
    if (fails) jsi_poll_failed(&call);
    if (function == SEND) call.bytes = BYTES;
    if (function == SEND && call.tracing)
        *jsi_trace_message(call.thread) = (jsi_message){.direction = JSI_SENT, .bytes = BYTES};
    jsi_leave(&call);
}

static pthread_barrier_t all_have_called;

static void *call_often(void *rounds) {
    for (int round = 0; round < *(int *)rounds; round++) {
        make_call(SEND, false);
        for (int poll = 1; poll <= POLLS; poll++) make_call(TEST, poll < POLLS);
        if (round == 0) pthread_barrier_wait(&all_have_called);
        if (round % 200 == 0) usleep(6000);
    }
    return NULL;
}

static void run_generation(unsigned count, int rounds) {
    pthread_t threads[CROWD];
    pthread_barrier_init(&all_have_called, NULL, count);
    for (unsigned i = 0; i < count; i++) assert_int_equal(pthread_create(&threads[i], NULL, call_often, &rounds), 0);
    for (unsigned i = 0; i < count; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_have_called);
}

static void threads_that_come_and_go_across_windows_lose_no_count(void **folder) {
    static const jsi_wrappers wrappers = {functions, sizeof(jsi_message_sizes), describe_nothing, do_nothing};
    setenv("JSI_MEASUREMENT_DIR", *folder, 1);
    setenv("JSI_SAMPLE_WINDOW", "20ms/50ms", 1);
    setenv("JSI_SAMPLE_BUDGET", "20%", 1);
    jsi_record_rank(0, 1, "none", &wrappers);
    for (int generation = 0; generation < GENERATIONS; generation++) run_generation(THREADS, ROUNDS);
    run_generation(CROWD, CROWD_ROUNDS);
    jsi_stop_recording(JSI_ENDED_FINALIZED, 0);

    const double sends = THREADS * GENERATIONS * ROUNDS + CROWD * CROWD_ROUNDS;
    json_t *summary = summary_of(*folder, NULL);
    expect_near(row_with(summary, "calls", "name", "MPI_Send"), "count", sends, 0);
    expect_near(row_with(summary, "calls", "name", "MPI_Send"), "bytes_sent", sends * BYTES, 0);
    expect_near(row_with(summary, "calls", "name", "MPI_Test"), "count", sends * POLLS, 0);
    json_decref(summary);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_FOLDER(threads_that_come_and_go_across_windows_lose_no_count)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
