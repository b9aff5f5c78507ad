/* The CUDA driver opens the library that CUDA_INJECTION64_PATH names, and calls this when the program starts CUDA. */
#include "sampler/devices/cuda/cuda.h"

#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>

jsi_cupti_functions jsi_cupti;

/* The layout of the records is that of the major version whose header was built in. */
static void *open_cupti(void) {
    const char *const folders[] = {"", JSI_CUPTI_HOME "/lib64/", JSI_CUPTI_HOME "/lib/"};
    void *library = NULL;
    for (size_t i = 0; i < JSI_COUNT(folders) && !library; i++) {
        char path[PATH_MAX];
        jsi_print(path, sizeof path, "%slibcupti.so.%d", folders[i], CUDA_VERSION / 1000);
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

static void collect(void) { jsi_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

static void start(void) {
    void *library = open_cupti();
    if (!library || !find_functions(library)) {
        jsi_device_refuse("CUDA", "its libcupti is missing, or is of another major version than JSI was built with");
        return;
    }
    CUpti_SubscriberHandle subscriber = NULL;
    CUptiResult result = jsi_cuda_watch_calls(&subscriber);
    if (result == CUPTI_SUCCESS) result = jsi_cuda_watch_activity();
    if (result == CUPTI_SUCCESS) {
        jsi_device_collect_at_end(collect);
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
