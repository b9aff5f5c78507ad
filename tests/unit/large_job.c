/* What the recorder needs does not depend on the number of ranks. A child process plays one rank, without MPI. */
#include "calling.h"
#include "reporting.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PEERS = 6 };

static void play_first_rank(const char *folder, uint32_t rank_count) {
    setenv("JSI_MEASUREMENT_DIR", folder, 1);
    jsi_record_rank(0, rank_count, "none", &wrappers);
    for (uint32_t i = 1; i <= PEERS; i++) jsi_peer_of((int32_t)(rank_count / i - 1));
    usleep(2 * JSI_EPOCH_NS / JSI_US);
    jsi_stop_recording(JSI_ENDED_FINALIZED, 0);
}

static long peak_kib_among(const char *folder, uint32_t rank_count) {
    pid_t child = fork();
    if (child == 0) {
        play_first_rank(folder, rank_count);
        _exit(0);
    }
    int status = -1;
    struct rusage usage = {0};
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    assert_int_equal(status, 0);
    jsi_job *job = open_job(folder, NULL);
    assert_int_equal(job->rank_count, rank_count);
    jsi_job_close(job);
    return usage.ru_maxrss;
}

static void a_rank_among_millions_needs_no_more_memory_than_one_among_ten(void **folder) {
    /* A bit for each rank would be 2 MiB. */
    const long allowance_kib = 1536;
    long huge_kib = peak_kib_among(path_in(*folder, "huge").text, JSI_MAX_RANKS);
    long small_kib = peak_kib_among(path_in(*folder, "small").text, 10);
    print_message("%ld KiB among millions, and %ld KiB among ten\n", huge_kib, small_kib);
    assert_true(huge_kib < small_kib + allowance_kib);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_FOLDER(a_rank_among_millions_needs_no_more_memory_than_one_among_ten)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
