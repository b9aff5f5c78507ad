#include "synthetic/machine.h"

#include <pthread.h>
#include <unistd.h>

enum { MAX_THREADS = 64 };

typedef struct {
    const jsi_schedule *timeline;
    const char *folder;
    uint32_t next_host;
    bool failed;
} host_queue;

jsi_synthetic_job jsi_synthetic_default(uint32_t rank_count, double length_s) {
    return (jsi_synthetic_job){.rank_count = rank_count,
                               .ranks_per_host = 4,
                               .seed = 1,
                               .length_s = length_s,
                               .step_s = 0.01,
                               .transfer_s = 0.0003,
                               .jitter = 0.015,
                               .unevenness = 0.02,
                               .message_bytes = 8192};
}

static void *write_hosts(void *context) {
    host_queue *queue = context;
    const jsi_synthetic_job *job = queue->timeline->job;
    for (;;) {
        uint64_t first = (uint64_t)JSI_SHARED_ADD(queue->next_host, 1) * job->ranks_per_host;
        if (first >= job->rank_count || JSI_LOAD(queue->failed)) return NULL;
        for (uint64_t rank = first; rank < JSI_MIN(first + job->ranks_per_host, job->rank_count); rank++)
            if (!jsi_synthetic_write_rank(queue->timeline, queue->folder, (uint32_t)rank))
                JSI_STORE(queue->failed, true);
    }
}

static bool write_on_threads(const jsi_schedule *timeline, const char *folder) {
    host_queue queue = {.timeline = timeline, .folder = folder};
    pthread_t threads[MAX_THREADS];
    long processors = sysconf(_SC_NPROCESSORS_ONLN), started = 0;
    while (started < JSI_MIN(processors - 1, MAX_THREADS) &&
           !pthread_create(&threads[started], NULL, write_hosts, &queue))
        started++;
    write_hosts(&queue);
    while (started > 0) pthread_join(threads[--started], NULL);
    return !queue.failed;
}

bool jsi_synthetic_write(const jsi_synthetic_job *job, const char *folder, jsi_synthetic_truth *truth,
                         jsi_error *error) {
    jsi_schedule timeline;
    bool written = jsi_timeline_make(job, &timeline, error) &&
                   (write_on_threads(&timeline, folder) || jsi_fail(error, "cannot write to %s", folder));
    if (truth) *truth = timeline.truth;
    jsi_timeline_free(&timeline);
    return written;
}
