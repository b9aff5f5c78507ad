/* The CUDA back end. CUPTI's callbacks give each launch its call path and time the waits, and its activity records,
 * which come later and in bulk, give the work. A correlation id joins the two. */
#pragma once

#include "sampler/devices/backend.h"

#include <cupti_activity.h>

/* CUPTI is opened at run time. */
/* clang-format off */
#define JSI_CUPTI_FUNCTIONS(X) \
    X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords) X(cuptiActivityRegisterCallbacks) X(cuptiEnableCallback) \
    X(cuptiGetCallbackName) X(cuptiGetResultString) X(cuptiGetTimestamp) X(cuptiSubscribe) X(cuptiUnsubscribe)
/* clang-format on */

#define JSI_CUPTI_MEMBER(name) __typeof__(name) *(name);
typedef struct {
    JSI_CUPTI_FUNCTIONS(JSI_CUPTI_MEMBER)
} jsi_cupti_functions;

extern jsi_cupti_functions jsi_cupti;

CUptiResult jsi_cuda_watch_calls(CUpti_SubscriberHandle *subscriber);
CUptiResult jsi_cuda_watch_activity(void);

/* The call with this id. False where it was not seen, or was so long ago that it is forgotten. */
bool jsi_cuda_call(uint32_t correlation, jsi_host_call *call);
