/* Stands in for CUPTI, with the newest records that its real header has. Built as a library it is libcupti; built as a
 * program it is the driver and the application too, and runs whichever libcupti it finds. */
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <dlfcn.h>
#include <pthread.h>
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
    LAUNCH_GRAPH = CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000,
    SYNCHRONIZE = CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020,
    DRIVER_SYNCHRONIZE = CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize,
};

#ifdef LIBRARY

static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc borrow;
static CUpti_BuffersCallbackCompleteFunc give_back;
static char enabled_kinds[CUPTI_ACTIVITY_KIND_COUNT], enabled_calls[CUPTI_CB_DOMAIN_SIZE][2048];
static record records[1024];
static uint8_t *buffer;
static size_t record_count, buffer_size;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (subscriber || getenv("CUPTI_IS_TAKEN")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return subscriber = callback, CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    return memset(enabled_calls, 0, sizeof enabled_calls), subscriber = NULL, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return enabled_kinds[kind] = 0, CUPTI_SUCCESS; }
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
        *name = id == LAUNCH         ? "cudaLaunchKernel_v7000"
                : id == LAUNCH_GRAPH ? "cudaGraphLaunch_v10000"
                : id == SYNCHRONIZE  ? "cudaDeviceSynchronize_v3020"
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

CUptiResult cuptiActivityGetNextRecord(uint8_t *filled, size_t used, CUpti_Activity **at) {
    *at = (CUpti_Activity *)(*at ? (uint8_t *)*at + sizeof(record) : filled);
    return (uint8_t *)*at < filled + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

/* Unless it is forced, a flush keeps a buffer with a record that has no times yet. */
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    pthread_mutex_lock(&lock);
    size_t used = record_count * sizeof(record);
    for (size_t i = 0; i < record_count && !(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); i++)
        if (records[i].any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !records[i].kernel.end) used = 0;
    if (used) give_back(NULL, 0, memcpy(buffer, records, used), buffer_size, used), record_count = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

void pretend_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData data) {
    if (enabled_calls[domain][id]) subscriber(NULL, domain, id, &data);
}

void pretend_work(record done) {
    size_t most;
    if (!enabled_kinds[done.any.kind]) return;
    if (record_count == sizeof records / sizeof *records) cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_lock(&lock);
    if (!record_count) borrow(&buffer, &buffer_size, &most);
    records[record_count++] = done;
    pthread_mutex_unlock(&lock);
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

static void ran(const char *name, uint32_t correlation, uint64_t length_us) {
    uint64_t now_ns;
    read_clock(&now_ns);
    kernel_record kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                            AT(0, length_us),
                            .correlationId = correlation,
                            .name = name,
                            .gridX = 1,
                            .gridY = 1,
                            .gridZ = 1,
                            .blockX = 32,
                            .blockY = 1,
                            .blockZ = 1};
    if (!length_us) kernel.start = kernel.end = 0;
    pretend_work((record){.kernel = kernel});
}

static void step(uint32_t correlation, uint64_t length_us) {
    CALL(RUNTIME, LAUNCH, ENTER, "cudaLaunchKernel", correlation);
    CALL(RUNTIME, LAUNCH, EXIT, "cudaLaunchKernel", correlation);
    ran("relax", correlation, length_us);
    CALL(RUNTIME, SYNCHRONIZE, ENTER, "cudaDeviceSynchronize", correlation + 1);
    usleep(length_us);
    CALL(RUNTIME, SYNCHRONIZE, EXIT, "cudaDeviceSynchronize", correlation + 1);
}

/* The files are for the stand-in for NVML. */
static void overheat(void) {
    FILE *users = fopen("users3", "w");
    fprintf(users, "%d 1000\n", getpid());
    fclose(users);
    for (uint32_t i = 0; i < 550; i++) {
        if (i == 250) fclose(fopen("hot3", "w"));
        if (i == 450) unlink("hot3");
        step(2 * i + 1, i >= 250 && i < 450 ? 24000 : 8000);
    }
}

/* The arguments are the names of its kernels. */
static void launch_graph(char **names) {
    CALL(RUNTIME, LAUNCH_GRAPH, ENTER, "cudaGraphLaunch", 1);
    CALL(RUNTIME, LAUNCH_GRAPH, EXIT, "cudaGraphLaunch", 1);
    for (; *names; names++) ran(*names, 1, 100);
}

/* In each millisecond, 60 launches and a wait. Prints how many there were. */
static void launch_many(double length_s) {
    const uint32_t batch = 60;
    uint64_t now_ns, began_ns;
    uint32_t launches = 0, waits = 0, correlation = 0;
    for (read_clock(&began_ns); read_clock(&now_ns), (double)(now_ns - began_ns) < length_s * 1e9; waits++) {
        for (; launches < (now_ns - began_ns) / 1000000 * batch; launches++) {
            CALL(RUNTIME, LAUNCH, ENTER, "cudaLaunchKernel", ++correlation);
            ran("relax", correlation, 5);
            CALL(RUNTIME, LAUNCH, EXIT, "cudaLaunchKernel", correlation);
        }
        CALL(RUNTIME, SYNCHRONIZE, ENTER, "cudaDeviceSynchronize", ++correlation);
        usleep(500);
        CALL(RUNTIME, SYNCHRONIZE, EXIT, "cudaDeviceSynchronize", correlation);
    }
    printf("{\"launches\": %u, \"waits\": %u}\n", launches, waits);
}

static double cpu_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* For docs/devices.md: the recorder's share of a launch, in the callbacks and in reading the record. */
static void print_costs(void *cupti) {
    __typeof__(cuptiActivityFlushAll) *flush = dlsym(cupti, "cuptiActivityFlushAll");
    const uint32_t batch = 500, batches = 2000;
    double calls_ns = 0, records_ns = 0;
    for (uint32_t first = 1; first < batch * batches; first += batch) {
        calls_ns -= cpu_ns(CLOCK_THREAD_CPUTIME_ID);
        for (uint32_t i = first; i < first + batch; i++)
            CALL(RUNTIME, LAUNCH, ENTER, "cudaLaunchKernel", i), CALL(RUNTIME, LAUNCH, EXIT, "cudaLaunchKernel", i);
        calls_ns += cpu_ns(CLOCK_THREAD_CPUTIME_ID);
        for (uint32_t i = first; i < first + batch; i++) ran("_Z5saxpyfPf", i, 1);
        records_ns -= cpu_ns(CLOCK_THREAD_CPUTIME_ID);
        flush(0);
        records_ns += cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    printf("%.0f ns in the call, %.0f ns later\n", calls_ns / batch / batches, records_ns / batch / batches);
}

static void hang(void) {
    step(1, 100);
    step(3, 0);
    pause();
}

static int start_own_profiler(void *cupti) {
    __typeof__(cuptiSubscribe) *subscribe = dlsym(cupti, "cuptiSubscribe");
    CUpti_SubscriberHandle handle;
    step(1, 100);
    if (subscribe(&handle, (CUpti_CallbackFunc)abort, NULL) != CUPTI_SUCCESS) return 2;
    step(3, 100);
    return (int)sleep(1);
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    dlopen("libcuda.so.1", RTLD_NOW);
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", CUDA_VERSION / 1000);
    int (*inject)(void) = dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection");
    if (!inject || inject() != 1) return 1;
    void *cupti = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (!cupti || !(pretend_call = dlsym(cupti, "pretend_call"))) return 0;
    pretend_work = dlsym(cupti, "pretend_work");
    read_clock = dlsym(cupti, "cuptiGetTimestamp");
    if (strcmp(mode, "overheat") == 0) return overheat(), 0;
    if (strcmp(mode, "graph") == 0) return launch_graph(arguments + 2), 0;
    if (strcmp(mode, "many") == 0) return launch_many(strtod(arguments[2], NULL)), 0;
    if (strcmp(mode, "cost") == 0) return print_costs(cupti), 0;
    if (strcmp(mode, "hang") == 0) hang();
    if (strcmp(mode, "profiler") == 0) return start_own_profiler(cupti);
    launch_and_copy();
    CALL(RUNTIME, SYNCHRONIZE, ENTER, "cudaDeviceSynchronize", 9);
    CALL(DRIVER, DRIVER_SYNCHRONIZE, ENTER, "cuCtxSynchronize", 9);
    usleep(20000);
    CALL(DRIVER, DRIVER_SYNCHRONIZE, EXIT, "cuCtxSynchronize", 9);
    CALL(RUNTIME, SYNCHRONIZE, EXIT, "cudaDeviceSynchronize", 9);
    return 0;
}

#endif
