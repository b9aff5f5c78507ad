/* The whole recorder, with threads that make calls as wrappers do and no MPI. tests/races runs it under
 * ThreadSanitizer. */
#include "calling.h"
#include "reporting.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, GENERATIONS = 8, ROUNDS = 4000, POLLS = 5 };
enum { CROWD = 80, CROWD_ROUNDS = 200 }; /* more threads than their table holds */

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
