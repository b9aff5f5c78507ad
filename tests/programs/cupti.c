/* Stands in for CUPTI, with the newest records that its real header has. Built as a library it is libcupti; built as a
 * program it is the driver and the application too, and runs whichever libcupti it finds. */
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#if CUDA_VERSION >= 13000
typedef CUpti_ActivityKernel10 kernel_record;
typedef CUpti_ActivityMemcpy6 copy_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
#endif

typedef union {
    CUpti_Activity any;
    kernel_record kernel;
    copy_record copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 fill;
} record;

enum {
    LAUNCH = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
    SYNCHRONIZE = CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020,
    DRIVER_SYNCHRONIZE = CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize,
};

#ifdef LIBRARY

static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc borrow;
static CUpti_BuffersCallbackCompleteFunc give_back;
static char enabled_kinds[CUPTI_ACTIVITY_KIND_COUNT], enabled_calls[CUPTI_CB_DOMAIN_SIZE][2048];
static record records[64];
static size_t record_count;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    subscriber = callback;
    return getenv("CUPTI_IS_TAKEN") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult result, const char **text) { return *text = "taken", CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return enabled_kinds[kind] = 1, CUPTI_SUCCESS; }

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    return enabled_calls[domain][id] = (char)on, CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        *name = id == DRIVER_SYNCHRONIZE ? "cuCtxSynchronize" : "cuInit";
    else
        *name = id == LAUNCH        ? "cudaLaunchKernel_v7000"
                : id == SYNCHRONIZE ? "cudaDeviceSynchronize_v3020"
                                    : "cudaFree";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *time_ns) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return *time_ns = now.tv_sec * 1000000000ULL + now.tv_nsec, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    return borrow = request, give_back = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    return *dropped = getenv("CUPTI_DROPS") != NULL, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **at) {
    *at = (CUpti_Activity *)(*at ? (uint8_t *)*at + sizeof(record) : buffer);
    return (uint8_t *)*at < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

/* Only a forced flush delivers, so the test shows that one comes before the end. */
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    uint8_t *buffer;
    size_t size, most, used = record_count * sizeof(record);
    if (!(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) return CUPTI_SUCCESS;
    borrow(&buffer, &size, &most);
    record_count = 0;
    give_back(NULL, 0, memcpy(buffer, records, used), size, used);
    return CUPTI_SUCCESS;
}

void pretend_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData data) {
    if (enabled_calls[domain][id]) subscriber(NULL, domain, id, &data);
}

void pretend_work(record done) {
    if (enabled_kinds[done.any.kind]) records[record_count++] = done;
}

#else

static void (*pretend_call)(CUpti_CallbackDomain, CUpti_CallbackId, CUpti_CallbackData);
static void (*pretend_work)(record);
static __typeof__(cuptiGetTimestamp) *read_clock;

#define CALL(domain, id, site, name, correlation)                                                                      \
    pretend_call(CUPTI_CB_DOMAIN_##domain##_API, id,                                                                   \
                 (CUpti_CallbackData){CUPTI_API_##site, name, .correlationId = (correlation)})
#define AT(begin_us, end_us)                                                                                           \
    .start = now_ns + (begin_us)*1000, .end = now_ns + (end_us)*1000, .deviceId = 3, .streamId = 7

static void launch_and_copy(void) {
    uint64_t now_ns;
    CALL(RUNTIME, LAUNCH, ENTER, "cudaLaunchKernel", 1);
    CALL(RUNTIME, LAUNCH, EXIT, "cudaLaunchKernel", 1);
    read_clock(&now_ns);
    kernel_record kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                            AT(5000, 8000),
                            .correlationId = 1,
                            .name = "_Z5saxpyfPf",
                            .gridX = 10,
                            .gridY = 2,
                            .gridZ = 1,
                            .blockX = 32,
                            .blockY = 4,
                            .blockZ = 1};
    pretend_work((record){.kernel = kernel});
    kernel.start = kernel.end = 0; /* as when the device had no memory left for times */
    pretend_work((record){.kernel = kernel});
    pretend_work((record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .bytes = 4000000,
                                   AT(4000, 6000), .correlationId = 2}});
    pretend_work((record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, .bytes = 500,
                                   AT(9000, 9500), .correlationId = 3}});
    pretend_work((record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, .bytes = 9, AT(0, 1),
                                   .correlationId = 4}});
    pretend_work((record){.peer = {CUPTI_ACTIVITY_KIND_MEMCPY2, .bytes = 60, AT(9500, 9600), .correlationId = 5}});
    pretend_work((record){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, .bytes = 7, AT(9600, 9700), .correlationId = 6}});
}

int main(void) {
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", CUDA_VERSION / 1000);
    int (*inject)(void) = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection");
    if (!inject || inject() != 1) return 1;
    void *cupti = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (!cupti || !(pretend_call = dlsym(cupti, "pretend_call"))) return 0;
    pretend_work = dlsym(cupti, "pretend_work");
    read_clock = dlsym(cupti, "cuptiGetTimestamp");
    launch_and_copy();
    CALL(RUNTIME, SYNCHRONIZE, ENTER, "cudaDeviceSynchronize", 9);
    CALL(DRIVER, DRIVER_SYNCHRONIZE, ENTER, "cuCtxSynchronize", 9);
    usleep(20000);
    CALL(DRIVER, DRIVER_SYNCHRONIZE, EXIT, "cuCtxSynchronize", 9);
    CALL(RUNTIME, SYNCHRONIZE, EXIT, "cudaDeviceSynchronize", 9);
    return 0;
}

#endif
