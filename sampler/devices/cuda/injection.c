/* The CUDA driver opens the library that CUDA_INJECTION64_PATH names, and calls this when the program starts CUDA. */
#include "sampler/devices/cuda/cuda.h"

#include "base/text.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/devices/windows.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>

jsi_cupti_functions jsi_cupti;

/* What a kernel or transfer is taken to cost while it is recorded, most of it inside CUPTI, where it cannot be timed.
 */
static const double RECORD_COST_NS = 2000;

/* Held while CUPTI is asked for records, or let go of. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_SubscriberHandle subscriber;
static bool holds_cupti;

/* The layout of the records is that of the major version whose header was built in. */
static void *open_cupti(void) {
    const char *const folders[] = {"", JSI_CUPTI_HOME "/lib64/", JSI_CUPTI_HOME "/lib/"};
    char name[32];
    jsi_print(name, sizeof name, "libcupti.so.%d", CUDA_VERSION / 1000);
    if (jsi_cuda_has_other_cupti(name)) return NULL;
    void *library = NULL;
    for (size_t i = 0; i < JSI_COUNT(folders) && !library; i++) {
        char path[PATH_MAX];
        jsi_print(path, sizeof path, "%s%s", folders[i], name);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return library;
}

static bool find_functions(void *library) {
    bool found = true;
#define FIND(name) found &= (jsi_cupti.name = (__typeof__(jsi_cupti.name))dlsym(library, #name)) != NULL;
    JSI_CUPTI_FUNCTIONS(FIND)
    return found;
}

/* Calls are watched for longer than activity, so that each record finds its call. */
static void follow_budget(uint64_t epoch) {
    static jsi_device_windows windows;
    static bool is_paused;
    double cost_ns = RECORD_COST_NS * (double)jsi_cuda_take_record_count();
    if (jsi_takes_epoch(&windows, epoch, cost_ns, jsi_self.settings.budget) != is_paused) return;
    is_paused = !is_paused;
    if (!is_paused) jsi_cuda_switch_launches(subscriber, true);
    if (jsi_cuda_switch_activity(!is_paused) != CUPTI_SUCCESS)
        jsi_take_note(JSI_NOTE_DATA_LOST,
                      "CUPTI could not be paused and resumed, so the sums of device work are wrong");
    jsi_device_pause(is_paused);
    if (is_paused) jsi_cuda_switch_launches(subscriber, false);
}

static void poll_devices(uint64_t epoch) {
    jsi_cuda_name_devices();
    pthread_mutex_lock(&lock);
    if (holds_cupti) follow_budget(epoch), jsi_cuda_flush();
    pthread_mutex_unlock(&lock);
}

static void collect(void) {
    jsi_cuda_name_devices();
    pthread_mutex_lock(&lock);
    if (holds_cupti) jsi_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&lock);
}

static void let_go(void) {
    pthread_mutex_lock(&lock);
    if (JSI_TAKE(holds_cupti)) {
        jsi_cuda_switch_activity(false);
        jsi_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        jsi_cupti.cuptiUnsubscribe(subscriber);
        jsi_device_pause(false);
        jsi_device_hand_over();
    }
    pthread_mutex_unlock(&lock);
}

static void start(void) {
    void *library = open_cupti();
    if (!library || !find_functions(library)) {
        jsi_device_refuse("CUDA",
                          "libcupti is missing, or the program has another major version than JSI was built with");
        return;
    }
    CUptiResult result = jsi_cuda_watch_calls(&subscriber);
    if (result == CUPTI_SUCCESS) result = jsi_cuda_watch_activity();
    if (result == CUPTI_SUCCESS) {
        holds_cupti = true;
        jsi_cuda_hand_over_by(let_go);
        jsi_device_collect_at_end(collect);
        jsi_device_poll(poll_devices);
        return;
    }
    const char *reason = "CUPTI gave an unknown error";
    jsi_cupti.cuptiGetResultString(result, &reason);
    jsi_device_refuse("CUDA", reason);
    if (subscriber) jsi_cupti.cuptiUnsubscribe(subscriber);
}

/* Always a success, so that CUDA starts whatever happens here. */
JSI_EXPORT int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}
