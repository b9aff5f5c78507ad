#include "sampler/devices/cuda/cuda.h"

#include "base/text.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <pthread.h>

typedef enum { IGNORED, LAUNCHES, WAITS } role;

enum { REMEMBERED_CALLS = 1 << 16 };
/* CUPTI keeps its records until a buffer is full or it is asked, and sums go to the epoch in which they come. */
static const uint64_t FLUSH_EVERY_NS = 25 * JSI_MS;

static uint8_t driver_roles[CUPTI_DRIVER_TRACE_CBID_SIZE], runtime_roles[CUPTI_RUNTIME_TRACE_CBID_SIZE];
static uint64_t flushed_ns;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uint32_t correlation;
    jsi_host_call call;
} calls[REMEMBERED_CALLS];

/* The runtime's calls contain the driver's, and only the outer one counts. */
static __thread struct {
    unsigned depth;
    jsi_host_call call;
} thread;

bool jsi_cuda_call(uint32_t correlation, jsi_host_call *call) {
    pthread_mutex_lock(&lock);
    bool known = calls[correlation % REMEMBERED_CALLS].correlation == correlation;
    if (known) *call = calls[correlation % REMEMBERED_CALLS].call;
    pthread_mutex_unlock(&lock);
    return known;
}

static void remember(uint32_t correlation, jsi_host_call call) {
    pthread_mutex_lock(&lock);
    calls[correlation % REMEMBERED_CALLS].correlation = correlation;
    calls[correlation % REMEMBERED_CALLS].call = call;
    pthread_mutex_unlock(&lock);
}

/* This hands over the buffers whose work has all ended, and waits for none. */
static void flush_if_due(void) {
    uint64_t now_ns = jsi_now_ns();
    if (now_ns < JSI_LOAD(flushed_ns) + FLUSH_EVERY_NS) return;
    JSI_STORE(flushed_ns, now_ns);
    jsi_cupti.cuptiActivityFlushAll(0);
    jsi_device_charge(now_ns);
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId function, const void *argument) {
    const CUpti_CallbackData *data = argument;
    (void)unused;
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (thread.depth++ == 0) thread.call = jsi_device_call(NULL, 0);
        remember(data->correlationId, thread.call);
        return;
    }
    if (!thread.depth || --thread.depth) return;
    if ((domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_roles : runtime_roles)[function] == WAITS)
        jsi_device_wait_ended(thread.call, data->functionName);
    flush_if_due();
}

/* A copy that is not asynchronous first waits for the work before it. */
static role role_of(const char *name) {
    if (strstr(name, "Synchronize")) return WAITS;
    if (jsi_starts_with(name, "cuMemcpy") || jsi_starts_with(name, "cudaMemcpy"))
        return strstr(name, "Async") ? LAUNCHES : WAITS;
    bool sets = jsi_starts_with(name, "cuMemset") || jsi_starts_with(name, "cudaMemset");
    return sets || strstr(name, "Launch") ? LAUNCHES : IGNORED;
}

static void watch_domain(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, uint8_t *roles, size_t count) {
    for (CUpti_CallbackId function = 1; function < count; function++) {
        const char *name = NULL;
        if (jsi_cupti.cuptiGetCallbackName(domain, function, &name) != CUPTI_SUCCESS || !name) continue;
        roles[function] = (uint8_t)role_of(name);
        if (roles[function] != IGNORED) jsi_cupti.cuptiEnableCallback(1, subscriber, domain, function);
    }
}

CUptiResult jsi_cuda_watch_calls(CUpti_SubscriberHandle *subscriber) {
    CUptiResult result = jsi_cupti.cuptiSubscribe(subscriber, on_call, NULL);
    if (result != CUPTI_SUCCESS) return result;
    watch_domain(*subscriber, CUPTI_CB_DOMAIN_DRIVER_API, driver_roles, JSI_COUNT(driver_roles));
    watch_domain(*subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, runtime_roles, JSI_COUNT(runtime_roles));
    return CUPTI_SUCCESS;
}
