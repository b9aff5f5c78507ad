/* The thread that asks the runtimes for what has ended. The helper cannot: it has descriptors of its own, and a driver
 * needs the program's. */
#include "sampler/devices/polling.h"

#include "format/records.h"
#include "sampler/core/process.h"
#include "sampler/devices/backend.h"

enum { MAX_COLLECTORS = 4 };
/* A driver that takes longer is stuck, and must not keep the process from ending. */
static const uint64_t PATIENCE_NS = 2 * JSI_S;

/* Held while a runtime is being asked. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*collectors[MAX_COLLECTORS])(void), (*poller)(uint64_t);
static size_t collector_count;
static pid_t owner;

static void *keep_polling(void *unused) {
    pthread_setname_np(pthread_self(), "jsi-devices");
    for (bool goes_on = true; goes_on;) {
        usleep((JSI_EPOCH_NS - jsi_clock_ns(CLOCK_REALTIME) % JSI_EPOCH_NS) / JSI_US + 1);
        pthread_mutex_lock(&lock);
        if ((goes_on = poller)) poller(jsi_clock_ns(CLOCK_REALTIME) / JSI_EPOCH_NS);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void jsi_device_poll(void (*poll)(uint64_t epoch)) {
    pthread_t thread;
    poller = poll;
    if (jsi_start_thread(&thread, keep_polling, NULL)) pthread_detach(thread);
}

void jsi_device_collect(void) {
    struct timespec until = jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + PATIENCE_NS);
    if (JSI_ACQUIRE(owner) != getpid() || pthread_mutex_timedlock(&lock, &until) != 0) return;
    poller = NULL;
    for (size_t i = 0; i < collector_count; i++) collectors[i]();
    pthread_mutex_unlock(&lock);
}

/* A handler that is registered after the runtime's own runs before them, while the runtime still answers. */
void jsi_device_collect_at_end(void (*collect)(void)) {
    pthread_mutex_lock(&lock);
    if (collector_count < MAX_COLLECTORS) collectors[collector_count++] = collect;
    JSI_RELEASE(owner, getpid());
    pthread_mutex_unlock(&lock);
    atexit(jsi_device_collect);
}
