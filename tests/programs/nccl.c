/* Stands in for NCCL and the device behind it. As in NCCL 2.30, an operation is started and stopped on the thread that
 * enqueues it, and its channels later on a proxy thread. The ranks meet in the file `meeting`, and
 * rank 1's kernels are slow while the stand-in for NVML has its device hot. */
#include "../../sampler/devices/nccl/interface.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHANNELS = 2, QUEUE = 64 };

extern atomic_int pretend_pending;
int cudaStreamSynchronize(void *stream);

static const jsi_nccl_profiler *plugin;
static void *context, *handles[QUEUE];
static int wanted, own_rank, size, enqueued;
static atomic_int *arrivals;
static sem_t queued;

static void *run_proxy(void *unused) {
    for (int done = 0; sem_wait(&queued) == 0; done++) {
        void *channels[CHANNELS] = {0};
        jsi_nccl_event event = {.type = JSI_NCCL_CHANNEL, .parent = handles[done % QUEUE]};
        for (int i = 0; i < CHANNELS && wanted & JSI_NCCL_CHANNEL; i++)
            plugin->start_event(context, &channels[i], &event);
        if (own_rank == 1 && access("hot3", F_OK) == 0) usleep(10000);
        for (++*arrivals; *arrivals < (done + 1) * size;) usleep(100);
        for (int i = 0; i < CHANNELS; i++)
            if (channels[i]) plugin->record_state(channels[i], 22, &event), plugin->stop_event(channels[i]);
        pretend_pending--;
    }
    return unused;
}

void pretend_init(int rank, int rank_count) {
    int file = open("meeting", O_RDWR | O_CREAT, 0600);
    pthread_t proxy;
    if (ftruncate(file, sizeof *arrivals) != 0) abort();
    arrivals = mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    own_rank = rank, size = rank_count;
    plugin = dlsym(dlopen(getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW | RTLD_LOCAL), "ncclProfiler_v4");
    if (plugin->init(&context, &wanted, NULL, 0x1122334455667788, 1, size, rank, NULL) != 0) abort();
    sem_init(&queued, 0, 0);
    pthread_create(&proxy, NULL, run_proxy, NULL);
}

static void enqueue(jsi_nccl_event event) {
    void **handle = &handles[enqueued++ % QUEUE];
    event.rank = own_rank;
    *handle = NULL;
    if (wanted & event.type) plugin->start_event(context, handle, &event);
    if (*handle) plugin->stop_event(*handle);
    pretend_pending++;
    sem_post(&queued);
}

void pretend_collective(const char *function, size_t count, const char *datatype) {
    enqueue((jsi_nccl_event){JSI_NCCL_COLLECTIVE, .collective = {0, function, .count = count, .datatype = datatype}});
}

void pretend_message(const char *function, size_t count, int peer) {
    enqueue((jsi_nccl_event){JSI_NCCL_MESSAGE, .message = {function, NULL, "ncclInt8", count, peer}});
}

int pretend_wait(void *stream) { return cudaStreamSynchronize(stream) + 1; }
