#include "sampler/devices/cuda/cuda.h"

#include "base/text.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

typedef enum { IGNORED, LAUNCHES, ENQUEUES, WAITS } role;

enum { REMEMBERED_CALLS = 1 << 16 };
/* After so long a wait, unwinding to find its very line costs under a hundredth more. */
static const uint64_t LONG_WAIT_NS = 400 * JSI_US;

static uint8_t driver_roles[CUPTI_DRIVER_TRACE_CBID_SIZE], runtime_roles[CUPTI_RUNTIME_TRACE_CBID_SIZE];
static uint32_t latest_call, switches;

static struct {
    uint32_t correlation;
    jsi_host_call call;
} calls[REMEMBERED_CALLS];

/* The runtime's calls contain the driver's, and only the outer one counts. Its end may go unseen if the callbacks are
 * switched meanwhile, which those of waits never are. */
static __thread struct {
    uint32_t outer, switches; /* its domain and function, or 0 */
    bool waits;
    jsi_host_call call;
} thread;

uint32_t jsi_cuda_latest_call(void) { return JSI_LOAD(latest_call); }

/* An entry that changes while it is read loses its id first. */
bool jsi_cuda_call(uint32_t correlation, jsi_host_call *call) {
    __typeof__(*calls) *entry = &calls[correlation % REMEMBERED_CALLS];
    if (JSI_ACQUIRE(entry->correlation) != correlation) return false;
    jsi_host_call copy = {JSI_ACQUIRE(entry->call.time_ns), JSI_ACQUIRE(entry->call.path),
                          JSI_ACQUIRE(entry->call.thread)};
    if (JSI_ACQUIRE(entry->correlation) != correlation) return false;
    *call = copy;
    return true;
}

static void remember(uint32_t correlation, jsi_host_call call) {
    __typeof__(*calls) *entry = &calls[correlation % REMEMBERED_CALLS];
    JSI_STORE(entry->correlation, 0);
    JSI_RELEASE(entry->call.time_ns, call.time_ns);
    JSI_RELEASE(entry->call.path, call.path);
    JSI_RELEASE(entry->call.thread, call.thread);
    JSI_RELEASE(entry->correlation, correlation);
    JSI_STORE(latest_call, correlation);
}

/* CUPTI hides the return address, so a call is known by its kernel and the depth of its stack. */
static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId function, const void *argument) {
    const CUpti_CallbackData *data = argument;
    role own = (domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_roles : runtime_roles)[function];
    uint32_t id = (uint32_t)domain << 16 | function;
    (void)unused;
    if (data->callbackSite == CUPTI_API_ENTER) {
        uint64_t place = (uintptr_t)__builtin_dwarf_cfa() << 20 ^ function;
        if (!thread.outer || (!thread.waits && thread.switches != JSI_LOAD(switches))) {
            thread.outer = id, thread.switches = JSI_LOAD(switches), thread.waits = own == WAITS;
            thread.call = jsi_device_call(NULL, own == LAUNCHES ? place ^ (uintptr_t)data->symbolName : place);
        }
        remember(data->correlationId, thread.call);
        return;
    }
    if (thread.outer != id) return;
    thread.outer = 0;
    if (own != WAITS || !thread.call.time_ns) return;
    if (jsi_now_ns() - thread.call.time_ns >= LONG_WAIT_NS) thread.call.path = jsi_device_call(NULL, 0).path;
    jsi_device_wait_ended(thread.call, data->functionName);
}

/* A copy that is not asynchronous first waits for the work before it. */
static role role_of(const char *name) {
    if (strstr(name, "Synchronize")) return WAITS;
    if (jsi_starts_with(name, "cuMemcpy") || jsi_starts_with(name, "cudaMemcpy"))
        return strstr(name, "Async") ? ENQUEUES : WAITS;
    bool sets = jsi_starts_with(name, "cuMemset") || jsi_starts_with(name, "cudaMemset");
    return strstr(name, "LaunchKernel") ? LAUNCHES : sets || strstr(name, "Launch") ? ENQUEUES : IGNORED;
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

static void switch_domain(CUpti_SubscriberHandle subscriber, bool on, CUpti_CallbackDomain domain, const uint8_t *roles,
                          size_t count) {
    for (CUpti_CallbackId function = 1; function < count; function++)
        if (roles[function] == LAUNCHES || roles[function] == ENQUEUES)
            jsi_cupti.cuptiEnableCallback(on, subscriber, domain, function);
}

void jsi_cuda_switch_launches(CUpti_SubscriberHandle subscriber, bool on) {
    switch_domain(subscriber, on, CUPTI_CB_DOMAIN_DRIVER_API, driver_roles, JSI_COUNT(driver_roles));
    switch_domain(subscriber, on, CUPTI_CB_DOMAIN_RUNTIME_API, runtime_roles, JSI_COUNT(runtime_roles));
    JSI_SHARED_ADD(switches, 1);
}
